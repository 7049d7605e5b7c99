import { compact } from 'es-toolkit/array'
import { hasStatus } from '../../clients/http/api-error.js'
import { describe, type KubeObject, type Ref } from '../../model/objects.js'
import { matchesAny } from '../../model/patterns.js'
import type { Caller, Lineage, Reach } from '../../target/task.js'
import type { FluxObject } from './objects.js'

/** The ConfigMaps and Secrets behind `valuesFrom` and `substituteFrom`. */
export function settingRefsOf({ spec, metadata: { namespace = '' } }: FluxObject): Ref[] {
  const references = spec.valuesFrom ?? spec.postBuild?.substituteFrom ?? []
  return references.map(({ kind = 'ConfigMap', name }) => ({ group: '', kind, namespace, name }))
}

/** Those that can be read. Flux's errors can quote what they hold, so the values of Secrets are hidden from now on. */
export async function readSettings(
  task: Reach & Caller & Lineage,
  object: FluxObject,
): Promise<KubeObject[]> {
  const reading = settingRefsOf(object).map((ref) =>
    task.cluster.get(ref).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error
      if (!matchesAny(task.goal.ignoreResources, ref))
        task.noteUnchecked(
          `Whether the values that Flux takes from ${describe(ref)} are this commit's: that takes "get" on it.`,
        )
      return undefined
    }),
  )
  return compact(await Promise.all(reading))
}
