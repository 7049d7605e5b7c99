import type { KubeObject } from '../../src/model/objects.js'
import { configMap, deployment, job, service, workload } from '../fixtures.js'

export type Has = (feature: string) => boolean

const ARGO_OPTIONS = 'argocd.argoproj.io/sync-options'
const KUSTOMIZE = 'kustomize.toolkit.fluxcd.io'

const mark = (key: string, value: string): Record<string, string> => ({ [key]: value })

/** What a small service deploys, by file. Nothing starts a pod, which a diff has no use for. */
export function manifestsOf(has: Has, engine: 'argo' | 'kustomize' | 'helm'): Record<string, KubeObject> {
  const keep = {
    argo: mark(ARGO_OPTIONS, 'Prune=false'),
    kustomize: mark(`${KUSTOMIZE}/prune`, 'disabled'),
    helm: mark('helm.sh/resource-policy', 'keep'),
  }[engine]
  const options = [has('forceMark') && 'Force=true', has('replaceMark') && 'Replace=true'].filter(Boolean)
  const marks =
    options.length === 0
      ? undefined
      : engine === 'argo'
        ? mark(ARGO_OPTIONS, options.join())
        : mark(`${KUSTOMIZE}/force`, 'enabled')
  const storage = (size: string): object => ({
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage: size } },
  })
  const settings = configMap(
    'settings',
    { mode: has('setting') ? 'safe' : 'fast', ...(!has('lessSettings') && { level: 'info' }) },
    has('onceMark') ? { [`${KUSTOMIZE}/ssa`]: 'IfNotPresent' } : undefined,
  )
  const all = {
    web: webOf(has, marks),
    settings: {
      ...settings,
      metadata: { ...settings.metadata, labels: has('label') ? { team: 'shop' } : undefined },
    },
    secret: {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'login' },
      data: {
        password: btoa(has('password') ? 'second-password' : 'first-password'),
        ...(has('secretKey') && { token: btoa('a-secret-token') }),
      },
    },
    service:
      (has('invalid') || !has('noService')) &&
      service('web', {
        ports: [{ name: 'http', port: has('invalid') ? 70_000 : has('servicePort') ? 81 : 80 }],
      }),
    claim: has('claim') && {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { name: 'data' },
      spec: storage('1Gi'),
    },
    job:
      has('job') &&
      job('migrate', has('jobImage') ? 'lab/migrate:v2' : 'lab/migrate:v1', {
        annotations: marks,
        spec: { suspend: true },
      }),
    database:
      has('database') &&
      workload('StatefulSet', 'db', 'lab/db:v1', {
        replicas: 0,
        spec: {
          serviceName: 'db',
          volumeClaimTemplates: [
            { metadata: { name: 'files' }, spec: storage(has('databaseSize') ? '2Gi' : '1Gi') },
          ],
        },
      }),
    frozen: has('frozen') && {
      ...configMap('frozen', { value: has('frozenValue') ? 'two' : 'one' }, marks),
      immutable: true,
    },
    extra: has('extra') && configMap('extra', { note: 'new' }),
    old: !has('noOld') && configMap('old', { note: 'old' }, has('keep') ? keep : undefined),
    huge: has('huge') && configMap('huge', { text: 'x'.repeat(300_000) }),
  }
  return Object.fromEntries(
    Object.entries(all).flatMap(([name, object]) => (object ? [[`${name}.yaml`, object]] : [])),
  )
}

function webOf(has: Has, annotations: Record<string, string> | undefined): KubeObject {
  const labels = { app: 'web', ...(has('selector') && { tier: 'front' }) }
  const mode = has('valueFrom')
    ? { valueFrom: { configMapKeyRef: { name: 'settings', key: 'mode' } } }
    : { value: 'plain' }
  const container = {
    name: 'api',
    image: has('image') ? 'lab/ready:v2' : 'lab/ready:v1',
    imagePullPolicy: has('spelledDefault') ? 'IfNotPresent' : undefined,
    env: [{ name: 'MODE', ...mode }, ...(has('variable') ? [{ name: 'DEBUG', value: 'verbose' }] : [])],
    ports: [{ name: 'http', containerPort: has('port') ? 9090 : 8080 }],
    readinessProbe: has('httpProbe')
      ? { httpGet: { path: '/ready', port: 'http' } }
      : { tcpSocket: { port: 8000 } },
    resources: has('limits') ? { limits: { cpu: '500m' } } : undefined,
  }
  return deployment('web', '', {
    annotations,
    replicas: has('replicas') ? 0 : 2,
    spec: {
      paused: true,
      strategy: has('recreate') ? { type: 'Recreate' } : undefined,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels, annotations: has('podAnnotation') ? { scrape: 'always' } : undefined },
        spec: { containers: [container] },
      },
    },
  })
}
