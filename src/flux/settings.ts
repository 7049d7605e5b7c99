import { compact } from 'es-toolkit/array'
import { parseDocument, visit } from 'yaml'
import { tolerate } from '../kube/api-error.js'
import type { KubeObject } from '../kube/objects.js'
import type { Task } from '../run/task.js'
import type { FluxObject } from './objects.js'

type Settings = KubeObject & { data?: Record<string, string> }

/** A values file also holds words such as "nginx", and hiding those would garble the report. */
const SHORTEST_HIDDEN_VALUE = 8

/** The readable ConfigMaps and Secrets behind `valuesFrom` and `substituteFrom`. Flux's errors can quote what they hold. */
export async function readSettings(task: Task, { spec, metadata }: FluxObject): Promise<KubeObject[]> {
  const reading = (spec.valuesFrom ?? spec.postBuild?.substituteFrom ?? []).map(
    ({ kind = 'ConfigMap', name }) =>
      task.cluster
        .get<Settings>({ group: '', kind, namespace: metadata.namespace ?? '', name })
        .catch(tolerate(403)),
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

/** A change to these moves neither the revision nor the generation, so only its time tells which pass has it. */
export function lastChangeOf(settings: readonly KubeObject[]): string {
  const times = settings.flatMap(({ metadata }) => metadata.managedFields?.map(({ time = '' }) => time) ?? [])
  return times.sort().at(-1) ?? ''
}
