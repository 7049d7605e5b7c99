import { expect } from '@jest/globals'
import { configMap, job, workload } from '../../lab/fixtures.js'
import { AT_ONCE, expectResult, lab, recorded, rowOf, SOON, until } from './support/scenario.js'

const UP = 'echo serving; exec sleep inf'
const DIE = 'echo FATAL: no database; exit 1'
/** An emulated machine takes long to set up a pod's network and token. */
const LEAN = { hostNetwork: true, automountServiceAccountToken: false, terminationGracePeriodSeconds: 1 }
const SCRATCH = { volumeMounts: [{ name: 'scratch', mountPath: '/scratch' }] }
const EMPTY_DIR = { volumes: [{ name: 'scratch', emptyDir: {} }] }

const sh = (script) => ({ command: ['sh', '-c', script] })
/** Pods share the node's ports. Nothing listens on 80. */
const probe = (port = 80, failureThreshold = 2) => ({
  tcpSocket: { port },
  periodSeconds: 2,
  failureThreshold,
})
const options = (container, pod, spec = undefined) => ({
  container: { readinessProbe: undefined, ...container },
  pod: { ...LEAN, ...pod },
  spec,
})
const web = (container, pod = {}, kind = 'Deployment') =>
  workload(kind, 'web', 'busybox:1', options(container, pod))
const task = (container, pod = {}, spec = {}) => job('web', 'busybox:1', options(container, pod, spec))
const podOf = ({ spec }) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'web' },
  spec: spec.template.spec,
})

const SIDECAR = {
  initContainers: [
    {
      name: 'proxy',
      image: 'busybox:1',
      restartPolicy: 'Always',
      ...sh('trap "exit 143" TERM; sleep inf & wait'),
    },
  ],
  terminationGracePeriodSeconds: 20,
}
const slowly = (script, port) => ({
  ...SCRATCH,
  ...sh(`${script}; sleep 12; exec httpd -f -p ${port}`),
  startupProbe: probe(port, 40),
})

const real = (title, body) => recorded(title, body, { when: Boolean(lab.hasRealNode) })
const waitFor = (scene, { kind }, inputs = {}) =>
  scene.start({
    operation: 'wait',
    targets: `${kind}/web`,
    namespace: scene.name,
    timeout: '280s',
    ...SOON,
    ...inputs,
  })

const RED = [
  ['exits at once', web(sh(DIE)), /exits with code 1/, { log: 'FATAL' }],
  ['exits with 0', web(sh('echo done')), /exits with code 0, though it should keep running/],
  ['exits after 4 s', web(sh(`sleep 4; ${DIE}`)), /exits with code 1/, { log: 'FATAL' }],
  [
    'fails its liveness probe',
    web({ ...sh(UP), livenessProbe: probe(80, 8) }),
    /is killed by its liveness probe/,
  ],
  [
    'is slow to die of a default liveness probe',
    web({ ...sh(UP), livenessProbe: { tcpSocket: { port: 80 } } }, { terminationGracePeriodSeconds: 30 }),
    /is killed by its liveness probe/,
  ],
  ['fails its startup probe', web({ ...sh(UP), startupProbe: probe() }), /is killed by its startup probe/],
  [
    'fails its readiness probe',
    web({ ...sh(UP), readinessProbe: probe() }),
    /keeps failing its readiness probe/,
  ],
  [
    'runs out of memory',
    web({ ...sh('exec tail /dev/zero'), resources: { limits: { memory: '32Mi' } } }),
    /runs out of memory at its limit of 32Mi/,
  ],
  [
    'lacks its command',
    web({ command: ['serve'] }),
    /cannot start: exec: "serve": executable file not found/,
  ],
  [
    'has a failing init container',
    web(sh(UP), { initContainers: [{ name: 'setup', image: 'busybox:1', ...sh(DIE) }] }),
    /init container "setup" exits with code 1/,
    { log: 'FATAL' },
  ],
  [
    'has a failing lifecycle hook',
    web({ ...sh(UP), lifecycle: { postStart: { exec: sh(DIE) } } }),
    /is killed because its postStart hook fails/,
  ],
  ['may not run as root', web({ securityContext: { runAsNonRoot: true } }), /cannot start: .*runAsNonRoot/],
  ['has no such image', web({ image: 'busybox:9' }), /cannot pull image busybox:9/],
  ['has an invalid image name', web({ image: 'Busybox::' }), /InvalidImageName/, { inputs: AT_ONCE }],
  ['lacks a Secret', web({ envFrom: [{ secretRef: { name: 'db' } }] }), /secret "db" not found/],
  [
    'lacks a ConfigMap',
    web(SCRATCH, { volumes: [{ name: 'scratch', configMap: { name: 'conf' } }] }),
    /configmap "conf" not found/,
  ],
  [
    'lacks a claim',
    web(SCRATCH, { volumes: [{ name: 'scratch', persistentVolumeClaim: { claimName: 'data' } }] }),
    /a volume is not bound/,
  ],
  [
    'gets no sandbox',
    web({}, { securityContext: { sysctls: [{ name: 'kernel.shm_rmid_forced', value: 'many' }] } }),
    /its pods cannot start: Failed to create pod sandbox/,
  ],
  [
    'is evicted',
    web(
      {
        ...SCRATCH,
        ...sh(`head -c 3000000 /dev/zero >/scratch/big; ${UP}`),
        readinessProbe: probe(80, 1000),
      },
      { volumes: [{ name: 'scratch', emptyDir: { sizeLimit: '1Mi' } }] },
    ),
    /Evicted: Usage of EmptyDir volume/,
  ],
  [
    'stops being ready during its soak',
    web({ ...sh('httpd -f -p 81 & sleep 15; kill $!; exec sleep inf'), readinessProbe: probe(81, 4) }),
    /stops being ready, during its "soak" of 1m/,
    { inputs: { ...AT_ONCE, soak: '1m' } },
  ],
  [
    'fails in a Job that deletes its pods',
    task(sh(`sleep 3; ${DIE}`), { restartPolicy: 'OnFailure' }, { backoffLimit: 1 }),
    /exits with code 1.*BackoffLimitExceeded/,
    { log: 'FATAL', inputs: AT_ONCE },
  ],
  [
    'outlasts the deadline of its Job',
    task(sh(UP), {}, { activeDeadlineSeconds: 90 }),
    /still running at the Job's deadline of 90s.*DeadlineExceeded/,
    { log: 'serving', inputs: AT_ONCE },
  ],
  ['fails beside a sidecar', task(sh(`sleep 2; ${DIE}`), SIDECAR), /: container "api" exits with code 1/],
]
for (const [title, object, message, { log, inputs } = {}] of RED) {
  real(`a container that ${title} is red`, async (scene) => {
    await scene.apply(object)
    const step = await waitFor(scene, object, inputs).result
    expectResult(step, 'failed', message)
    if (log) expect(rowOf(step, 'web').diagnosis[0].log).toContain(log)
  })
}

const GREEN = [
  ['a container that stays up without a probe', web(sh(UP))],
  ['a slow start within its startup probe', web(slowly('true', 82), EMPTY_DIR)],
  [
    'a slow start after one crash',
    web(slowly('test -f /scratch/ran || { touch /scratch/ran; exit 1; }', 83), EMPTY_DIR),
    { grace: '25s' },
  ],
  ['a Job whose sidecar exits 143', task(sh('sleep 2'), SIDECAR), { grace: '0s' }],
  ['a Pod whose sidecar exits 143', podOf(task(sh('sleep 2'), SIDECAR)), { grace: '0s' }],
]
for (const [title, object, inputs] of GREEN) {
  real(`${title} is green`, async (scene) => {
    await until('its service account', () => scene.get('ServiceAccount', 'default'))
    await scene.apply(object)
    expectResult(await waitFor(scene, object, inputs).result, 'succeeded')
  })
}

real('a mount that has healed does not count while the kubelet waits to try again', async (scene) => {
  const object = web(
    { ...SCRATCH, ...sh(UP) },
    { volumes: [{ name: 'scratch', configMap: { name: 'conf' } }] },
  )
  await scene.apply(object)
  const events = () => scene.cluster.list(scene.ref('Event', ''))
  await until(
    'a long pause between two tries',
    async () =>
      (await events()).some(
        ({ reason, count, lastTimestamp }) =>
          reason === 'FailedMount' && count >= 7 && Date.now() - Date.parse(lastTimestamp) > 11_000,
      ),
    200_000,
  )
  await scene.apply(configMap('conf'))
  expectResult(await waitFor(scene, object).result, 'succeeded')
})

real(
  'a StatefulSet behind the pod of a broken revision is blocked until that pod is deleted',
  async (scene) => {
    const set = (script) => web({ ...sh(script), readinessProbe: probe(84, 30) }, {}, 'StatefulSet')
    await scene.apply(set(DIE))
    expectResult(await waitFor(scene, set(DIE)).result, 'failed', /exits with code 1/)
    const mended = set('exec httpd -f -p 84')
    await scene.apply(mended)
    expectResult(
      await waitFor(scene, mended).result,
      'blocked',
      /web-0 is of an earlier revision.*deletes it/,
    )
    await scene.cluster.delete(scene.ref('pod', 'web-0'), { propagation: 'Background' })
    expectResult(await waitFor(scene, mended).result, 'succeeded')
  },
)
