import { driftedFields, type FieldDrift } from '../../diff/drift.js'
import { lastAppliedTo, ownsLastApplied } from '../../model/fields.js'
import type { KubeObject, Ref } from '../../model/objects.js'
import type { Drift } from '../../model/report.js'
import type { Application } from './application.js'
import { outOfSync } from './comparison.js'
import { ignoredIn } from './ignored-differences.js'
import { syncOf } from './overview.js'
import type { WatchedApp } from './watched-app.js'

/** What has moved away from the revision that is live, with the values wherever they can be told. */
export async function driftOf({ now, task, reader }: WatchedApp): Promise<Drift[] | undefined> {
  if (syncOf(now, task.goal) !== 'drifted') return undefined
  const read = async (ref: Ref): Promise<Drift> => {
    if (!reader || (ref.kind === 'Secret' && ref.group === '')) return { ...ref, fields: [] }
    // The verdict does not rest on this, so an object that cannot be read only goes without values.
    return reader
      .get(ref)
      .then((live) => (live ? { ...ref, fields: fieldsOf(now, live) } : { ...ref, isGone: true, fields: [] }))
      .catch(() => ({ ...ref, fields: [] }))
  }
  return Promise.all(outOfSync(now, task.goal).map(read))
}

/** Unless it applies on the server's side, Argo CD leaves what Git declared on the object itself. */
function fieldsOf({ spec }: Application, live: KubeObject): FieldDrift[] {
  const applied = lastAppliedTo(live)
  const writer = live.metadata.managedFields?.find(ownsLastApplied)
  if (!applied || !writer?.manager?.includes('argocd')) return []
  const unowned = [['apiVersion'], ['status'], ['metadata', 'namespace']]
  return driftedFields(applied, live, [...unowned, ...ignoredIn(spec.ignoreDifferences, live, live)])
}
