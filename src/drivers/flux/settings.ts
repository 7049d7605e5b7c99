import { compact } from 'es-toolkit/array'
import { parseDocument, visit } from 'yaml'
import { hasStatus } from '../../clients/http/api-error.js'
import { describe, type KubeObject, type Ref } from '../../model/objects.js'
import type { Watcher } from '../../health/resource-reader.js'
import { matchesAny } from '../../model/patterns.js'
import type { Reach } from '../../target/task.js'
import type { FluxObject } from './objects.js'

type Settings = KubeObject & { data?: Record<string, string> }

/** A values file also holds words such as "nginx", and hiding those would garble the report. */
const SHORTEST_HIDDEN_VALUE = 8

/** The ConfigMaps and Secrets behind `valuesFrom` and `substituteFrom`. */
export function settingRefsOf({ spec, metadata: { namespace = '' } }: FluxObject): Ref[] {
  const references = spec.valuesFrom ?? spec.postBuild?.substituteFrom ?? []
  return references.map(({ kind = 'ConfigMap', name }) => ({ group: '', kind, namespace, name }))
}

/** Those that can be read. Flux's errors can quote what they hold, so the values of Secrets are hidden from now on. */
export async function readSettings(task: Reach & Watcher, object: FluxObject): Promise<KubeObject[]> {
  const reading = settingRefsOf(object).map((ref) =>
    task.cluster.get<Settings>(ref).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error
      if (!matchesAny(task.goal.ignoreResources, ref))
        task.warn(
          `Flux takes values from ${describe(ref)}, and without "get" on it nothing shows that they are this commit's. If Git does not supply it, add it to "ignore-resources".`,
        )
      return undefined
    }),
  )
  const settings = compact(await Promise.all(reading))
  for (const secret of settings.filter(({ kind }) => kind === 'Secret')) {
    task.secrets.addValuesOf(secret)
    task.secrets.addValuesOf({ stringData: Object.values(secret.data ?? {}).flatMap(valuesIn) })
  }
  return settings
}

function valuesIn(encoded: string): string[] {
  const values: string[] = []
  visit(parseDocument(Buffer.from(encoded, 'base64').toString()), {
    Scalar: (role, { source = '' }) => void (role !== 'key' && values.push(source)),
  })
  return values.filter((value) => value.length >= SHORTEST_HIDDEN_VALUE)
}
