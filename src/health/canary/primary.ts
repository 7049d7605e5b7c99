import { isDeepStrictEqual } from 'node:util'
import { uniqBy } from 'es-toolkit/array'
import { keyOf, type KubeObject, type Ref } from '../../model/objects.js'

/** Flagger names the workload that serves, and its copy of each ConfigMap and Secret, after the original. */
export const PRIMARY = '-primary'

const CONFIG_MAP = /\.(configMap|configMapRef|configMapKeyRef)\.name$/
const SECRET = /\.(secret\.secretName|(secret|secretRef|secretKeyRef)\.name)$/
const POD_LABEL = /^metadata\.labels\.|\.labelSelector\./
/** What Flagger adds to one of the two templates, or does not copy. */
const NOT_COPIED =
  /^metadata\.(annotations\.flagger-id$|.*toolkit\.fluxcd\.io)|^spec\.nodeSelector\.flagger\.app\/scale-to-zero$/
const RESTARTED = 'metadata.annotations.kubectl.kubernetes.io/restartedAt'

export type Config = KubeObject & { data?: object }

export function primaryOf(ref: Ref): Ref {
  return { ...ref, name: ref.name + PRIMARY }
}

/** The pod template's values by their paths, as far as Flagger copies them. */
export function templateOf(workload: KubeObject | undefined): Map<string, unknown> {
  const leaves = (value: unknown, path: string[]): [string, unknown][] =>
    typeof value === 'object'
      ? Object.entries(value ?? {}).flatMap(([key, child]) => leaves(child, [...path, key]))
      : [[path.join('.'), value]]
  const { template = {} } = (workload?.spec ?? {}) as { template?: object }
  return new Map(leaves(template, []).filter(([path]) => !NOT_COPIED.test(path)))
}

/** The first path at which the primary's template is not a copy of the workload's. */
export function differenceFrom(workload: KubeObject, primary: KubeObject): string | undefined {
  const [wanted, copied] = [templateOf(workload), templateOf(primary)]
  // `kubectl rollout restart` on the primary changes nothing that it runs.
  if (!wanted.has(RESTARTED)) copied.delete(RESTARTED)
  const isRenamed = (path: string): boolean =>
    [CONFIG_MAP, SECRET, POD_LABEL].some((it) => it.test(path)) &&
    copied.get(path) === String(wanted.get(path)) + PRIMARY
  return [...wanted.keys(), ...copied.keys()].find(
    (path) => wanted.get(path) !== copied.get(path) && !isRenamed(path),
  )
}

/** The ConfigMaps and Secrets of the workload that the primary reads through copies. */
export function copiedConfigs(workload: KubeObject, primary: KubeObject): Ref[] {
  const namespace = workload.metadata.namespace ?? ''
  const copied = templateOf(primary)
  const refs = [...templateOf(workload)].flatMap(([path, value]) => {
    const [kind, name] = [CONFIG_MAP.test(path) ? 'ConfigMap' : SECRET.test(path) && 'Secret', String(value)]
    return kind && copied.get(path) === name + PRIMARY
      ? { group: '', version: 'v1', kind, namespace, name }
      : []
  })
  return uniqBy(refs, keyOf)
}

/** Argo CD's server shows no values of a Secret, so there only a copy that is the younger is known to be the same. */
export function compareCopy(original?: Config, copy?: Config): 'same' | 'differs' | 'hidden' {
  if (!original || !copy) return 'hidden'
  if (original.kind !== 'Secret' || (original.data ?? copy.data))
    return isDeepStrictEqual(original.data ?? {}, copy.data ?? {}) ? 'same' : 'differs'
  const changedAt = writtenAt(original)
  return changedAt && writtenAt(copy) > changedAt ? 'same' : 'hidden'
}

/** When it was last written, apart from its status and from what `except` wrote. Empty if that is not known. */
export function writtenAt({ metadata }: KubeObject, except?: string): string {
  const writes = (metadata.managedFields ?? []).filter((it) => !it.subresource && it.manager !== except)
  return writes.reduce((latest, { time = '' }) => (time > latest ? time : latest), '')
}
