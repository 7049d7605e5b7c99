import { execFileSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { Cluster } from '../../src/clients/kube/cluster.js'
import { isTrue } from '../../src/model/objects.js'
import { kubeconfigFor } from '../admin.js'
import type { Kubernetes } from '../kubernetes.js'
import type { LabContext } from '../lab.js'
import { freePort, LOOPBACK } from '../loopback.js'
import { cached, installKubelet } from '../tools.js'

/** The API server reaches the kubelet by this name, through a forwarded port. */
const NODE = { group: '', kind: 'Node', namespace: '', name: 'localhost' }
/** The host's loopback as the guest sees it. The guest has no other route. */
const HOST = '10.0.2.2'
const IMAGES = ['busybox:1', 'busybox:2', 'pause:1']
const BOOT_MS = 10 * 60_000

const script = (name: string): string => fileURLToPath(new URL(name, import.meta.url))

/** The real scheduler, and a real kubelet and containerd in a machine that QEMU emulates. */
export async function startRealNode(
  context: LabContext,
  cluster: Cluster,
  kubernetes: Kubernetes,
): Promise<void> {
  const { bin, processes } = context
  const kubelet = installKubelet()
  const machine = cached([kubelet, readFileSync(script('build.sh'), 'utf8')], (cwd) =>
    execFileSync(script('build.sh'), [kubelet], { cwd, stdio: ['ignore', 2, 2] }),
  )
  const [registry, port] = [await serveImages(context, join(machine, 'layer.tar')), await freePort()]
  const boot = readFileSync(script('boot.sh'), 'utf8')
    .replaceAll('@REGISTRY@', String(registry))
    .replaceAll('@PORT@', String(port))
  const files = { 'boot.sh': boot, kubeconfig: JSON.stringify(guestKubeconfig(kubernetes)) }

  processes.start('kube-scheduler', join(bin, 'kube-scheduler'), [
    `--kubeconfig=${kubernetes.kubeconfig}`,
    '--secure-port=0',
    '--leader-elect=false',
  ])
  processes.start('qemu', 'qemu-system-x86_64', [
    // On a busy host, a second processor would mostly spin while it waits for the first.
    ...'-accel tcg -cpu Nehalem -smp 1 -m 3G -nographic -no-reboot -monitor none'.split(' '),
    ...['-kernel', join(machine, 'vmlinuz'), '-initrd', join(machine, 'initrd.img')],
    ...['-append', 'console=ttyS0 quiet panic=-1 mitigations=off'],
    ...['-drive', `file=${makeDisk(context, machine, files)},format=raw,if=virtio,cache=unsafe`],
    ...['-nic', `user,model=virtio-net-pci,ipv6=off,hostfwd=tcp:${LOOPBACK}:${port}-:${port}`],
  ])
  await processes.ready('qemu', async () => isTrue(await cluster.get(NODE), 'Ready'), BOOT_MS)
}

async function serveImages({ bin, processes }: LabContext, layer: string): Promise<number> {
  const port = await freePort()
  const [crane, address] = [join(bin, 'crane'), `${LOOPBACK}:${port}`]
  processes.start('images', crane, ['registry', 'serve', `--address=${address}`])
  await processes.answers('images', `http://${address}/v2/`)
  const base = `${address}/library/layer:1`
  const run = (...args: string[]): unknown => execFileSync(crane, [...args, '--insecure'], { stdio: 'pipe' })
  run('append', '--oci-empty-base', '-f', layer, '-t', base)
  const settings = ['--set-platform=linux/amd64', '--env=PATH=/bin', '--cmd=sleep,inf']
  for (const image of IMAGES) run('mutate', base, ...settings, '-t', `${address}/library/${image}`)
  return port
}

function guestKubeconfig({ server, authority, token }: Kubernetes): object {
  const cluster = {
    server: server.replace(LOOPBACK, HOST),
    'tls-server-name': LOOPBACK,
    'certificate-authority-data': Buffer.from(authority.cert).toString('base64'),
  }
  return kubeconfigFor(cluster, { token })
}

function makeDisk({ folder }: LabContext, machine: string, files: Record<string, string>): string {
  const [root, disk] = [join(folder, 'guest'), join(folder, 'guest.img')]
  execFileSync('cp', ['-a', join(machine, 'root'), root])
  for (const [name, text] of Object.entries(files)) writeFileSync(join(root, name), text)
  execFileSync('mke2fs', ['-q', '-t', 'ext4', '-d', root, disk, '4G'])
  return disk
}
