import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { parse } from 'yaml'
import type { Cluster } from '../src/clients/kube/cluster.js'
import type { KubeObject } from '../src/model/objects.js'
import {
  callServer,
  issueTokens,
  loginSettings,
  serverObjects,
  settingNamed,
  type ArgoServer,
} from './argocd-server.js'
import { installCrds, schemalessCrd } from './crds.js'
import { startDex } from './dex.js'
import type { Kubernetes } from './kubernetes.js'
import type { LabContext } from './lab.js'
import { freeAddress, freePort, LOOPBACK } from './loopback.js'
import { installArgoCd, NEWEST_ARGOCD } from './tools.js'

export interface ArgoCd extends ArgoServer {
  version: string
  binary: string
  /** The one that its programs read when they start. */
  kubeconfig: string
  /** Only the newest version runs with the ApplicationSet controller and the source hydrator. */
  isNewest: boolean
  metrics: { controller: string; repoServer: string }
}

export async function startArgoCd(
  { folder, bin, processes }: LabContext,
  cluster: Cluster,
  { kubeconfig, authority }: Kubernetes,
): Promise<ArgoCd> {
  const version = process.env.ARGOCD_VERSION ?? NEWEST_ARGOCD
  const binary = installArgoCd(version)
  const crds = crdsOf(version)
  await installCrds(cluster, crds)
  const port = await freePort()
  const server = `https://${LOOPBACK}:${port}`
  for (const object of [...settings(server), ...serverObjects(authority)]) await cluster.apply(object)

  // Argo CD takes its own namespace from the context.
  const own = join(folder, 'argocd.kubeconfig')
  writeFileSync(own, readFileSync(kubeconfig, 'utf8').replace('namespace: default', 'namespace: argocd'))
  const start = (name: string, args: string[]): void => {
    mkdirSync(join(folder, name))
    processes.start(name, binary, [...args, '--loglevel=warn'], {
      ARGOCD_BINARY_NAME: name,
      ARGOCD_FAKE_IN_CLUSTER: 'true',
      ARGOCD_GPG_ENABLED: 'false',
      ARGOCD_ASK_PASS_SOCK: join(folder, name, 'ask.sock'),
      ARGOCD_PLUGINSOCKFILEPATH: join(folder, name),
      GRPC_ENABLE_TXT_SERVICE_CONFIG: 'false',
      KUBECONFIG: own,
      PATH: `${bin}:${process.env.PATH}`,
      TMPDIR: join(folder, name),
    })
  }

  const [redis, repo, repoMetrics, metrics] = [
    await freePort(),
    await freePort(),
    await freePort(),
    await freePort(),
  ]
  processes.start('redis', join(bin, 'redis-server'), [
    '--bind',
    LOOPBACK,
    '--port',
    `${redis}`,
    '--save',
    '',
  ])
  const useRedis = `--redis=${LOOPBACK}:${redis}`
  const onLoopback = [`--address=${LOOPBACK}`, `--metrics-address=${LOOPBACK}`]
  start('argocd-repo-server', [
    useRedis,
    ...onLoopback,
    `--port=${repo}`,
    `--metrics-port=${repoMetrics}`,
    '--disable-tls',
  ])
  await processes.answers('argocd-repo-server', `http://${LOOPBACK}:${repoMetrics}/healthz`)

  const shared = [
    useRedis,
    `--repo-server=${LOOPBACK}:${repo}`,
    '--repo-server-plaintext',
    '--application-namespaces=team-*',
  ]
  const isNewest = version === NEWEST_ARGOCD
  const [commits, commitMetrics] = [await freePort(), await freePort()]
  if (isNewest)
    start('argocd-commit-server', [...onLoopback, `--port=${commits}`, `--metrics-port=${commitMetrics}`])
  const hydrator = isNewest ? ['--hydrator-enabled', `--commit-server=${LOOPBACK}:${commits}`] : []
  start('argocd-application-controller', [...shared, ...hydrator, `--metrics-port=${metrics}`])

  if (isNewest) {
    start('argocd-applicationset-controller', [
      `--argocd-repo-server=${LOOPBACK}:${repo}`,
      '--repo-server-plaintext',
      `--metrics-addr=${await freeAddress()}`,
      '--enable-progressive-syncs',
      `--probe-addr=${await freeAddress()}`,
      `--webhook-addr=${await freeAddress()}`,
    ])
  }
  start('argocd-server', [
    ...shared,
    ...onLoopback,
    ...(isNewest ? ['--hydrator-enabled'] : []),
    `--port=${port}`,
    `--metrics-port=${await freePort()}`,
    `--dex-server=${await startDex(`${server}/api/dex`, authority)}`,
    '--dex-server-plaintext',
  ])
  await processes.answers('argocd-application-controller', `http://${LOOPBACK}:${metrics}/healthz`)
  await processes.ready('argocd-server', () =>
    callServer({ server, ca: authority.cert }, 'GET', '/api/version').then(Boolean),
  )
  const tokens = await issueTokens(cluster, server, authority.cert)
  const at = (port: number): string => `http://${LOOPBACK}:${port}/metrics`
  return {
    version,
    binary,
    isNewest,
    kubeconfig: own,
    server,
    tokens,
    metrics: { controller: at(metrics), repoServer: at(repoMetrics) },
  }
}

/** The conda package ships none. `ARGOCD_CRDS` names the published ones, or a folder of them by version. */
function crdsOf(version: string): KubeObject[] {
  const root = process.env.ARGOCD_CRDS
  if (!root) {
    const kinds = ['Application', 'AppProject', 'ApplicationSet']
    return kinds.map((kind) => schemalessCrd('argoproj.io', kind, 'v1alpha1', kind === 'ApplicationSet'))
  }
  const folder = existsSync(join(root, version)) ? join(root, version) : root
  const files = readdirSync(folder).filter((file) => file.endsWith('-crd.yaml'))
  return files.map((file) => parse(readFileSync(join(folder, file), 'utf8')) as KubeObject)
}

function settings(server: string): KubeObject[] {
  const own = {
    'application.resourceTrackingMethod': 'annotation',
    'kustomize.buildOptions': '--enable-helm',
  }
  const general = { data: { ...own, ...loginSettings(server) } }
  const key = { stringData: { 'server.secretkey': 'lab' } }
  return [
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'argocd' } },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: settingNamed('argocd-cm'), ...general },
    { apiVersion: 'v1', kind: 'Secret', metadata: settingNamed('argocd-secret'), ...key },
    openProject('default'),
  ]
}

export function openProject(name: string, more: object = {}): KubeObject {
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'AppProject',
    metadata: { name, namespace: 'argocd' },
    spec: {
      sourceRepos: ['*'],
      sourceNamespaces: ['*'],
      destinations: [{ server: '*', namespace: '*' }],
      clusterResourceWhitelist: [{ group: '*', kind: '*' }],
      ...more,
    },
  }
}
