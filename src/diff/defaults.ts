import { isPlainObject } from 'es-toolkit/predicate'
import { kindOf, type KubeObject } from '../model/objects.js'
import { withoutFalseChanges } from './real-changes.js'

/** The defaults that manifests of workloads and Services often spell out. */
const DEFAULTS = new Map<string, unknown[]>(
  Object.entries({
    replicas: [1],
    revisionHistoryLimit: [10],
    progressDeadlineSeconds: [600],
    minReadySeconds: [0],
    terminationGracePeriodSeconds: [30],
    restartPolicy: ['Always'],
    dnsPolicy: ['ClusterFirst'],
    schedulerName: ['default-scheduler'],
    terminationMessagePath: ['/dev/termination-log'],
    terminationMessagePolicy: ['File'],
    sessionAffinity: ['None'],
    protocol: ['TCP'],
    scheme: ['HTTP'],
    type: ['ClusterIP', 'RollingUpdate'],
    periodSeconds: [10],
    timeoutSeconds: [1],
    successThreshold: [1],
    failureThreshold: [3],
  }),
)

/** For when no dry run can tell: gives `before` without the defaults that `after` leaves off. */
export function withoutDroppedDefaults(before: KubeObject, after: KubeObject): KubeObject {
  if (!['', 'apps', 'batch'].includes(kindOf(after).group)) return before
  const telling = { ...before, spec: withoutDefaults(before.spec) }
  return withoutFalseChanges(
    before,
    after,
    [telling],
    (_, now, [old]) => now === undefined && old === undefined,
  ) as KubeObject
}

function withoutDefaults(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutDefaults)
  if (!isPlainObject(value)) return value
  const isDefault = (key: string): boolean =>
    key === 'imagePullPolicy'
      ? value[key] === pullPolicyFor(String(value.image))
      : Boolean(DEFAULTS.get(key)?.includes(value[key]))
  const entries = Object.keys(value)
    // In these, the keys are the user's own. An init container's `restartPolicy` makes it a sidecar.
    .map((key): [string, unknown] => [
      key,
      /^(metadata|\w*[sS]elector|initContainers)$/.test(key)
        ? value[key]
        : isDefault(key)
          ? undefined
          : withoutDefaults(value[key]),
    ])
    .filter(([, child]) => child !== undefined)
  return entries.length > 0 || Object.keys(value).length === 0 ? Object.fromEntries(entries) : undefined
}

function pullPolicyFor(image: string): string {
  return /:latest(@|$)/.test(image) || !/[:@][^/]*$/.test(image) ? 'Always' : 'IfNotPresent'
}
