import { memoize } from 'es-toolkit/function'
import { Refusal } from '../../base/errors.js'
import { tolerate } from '../../clients/http/api-error.js'
import { lastAppliedTo } from '../../model/fields.js'
import { KUSTOMIZATION } from '../../model/kinds.js'
import { applicationOf, applicationSetOf } from '../../model/marks/argo.js'
import { fluxApplierOf } from '../../model/marks/flux.js'
import { annotationOf, describe, keyOf, refOf, type Ref } from '../../model/objects.js'
import { pathOfPointer, valueAt } from '../../model/paths.js'
import type { Task } from '../../target/task.js'
import type { ApplicationSet } from './application-set.js'
import type { Application } from './application.js'
import { entryOf } from './comparison.js'
import { mayIgnore, rulesOfSet } from './ignored-differences.js'
import { argoOf, type WatchedApp } from './watched-app.js'

/** Refuses a change to `path`, and to an annotation that goes with it, that an owner would take back. */
export async function refuseIfReverted(app: WatchedApp, path: string, annotation?: string): Promise<void> {
  const setRef = applicationSetOf(app.now)
  if (!setRef) return refuseIfParentReverts(app, path)
  const set = await app.argo.get<ApplicationSet>(setRef).catch(tolerate(403))
  if (leaves(set, app.now, path) && (!annotation || preserves(set, app.now, annotation))) return
  const preserve = annotation ? `, and ${annotation} to its preservedFields.annotations` : ''
  const instead = path.endsWith('/images') ? 'Set "write-back", so that the image goes to Git, or add' : 'Add'
  const unseen = set ? '' : ' (as far as is known: it cannot be read)'
  throw new Refusal(
    `${describe(setRef)} would revert this change${unseen}. ${instead} ${path} to its ignoreApplicationDifferences${preserve}.`,
  )
}

/** The Application's ApplicationSet, unless that is known to leave this annotation alone. */
export async function setThatRemoves(app: WatchedApp, annotation: string): Promise<Ref | undefined> {
  const ref = applicationSetOf(app.now)
  if (!ref || annotationOf(app.now, annotation) !== undefined) return undefined
  const set = await app.argo.get<ApplicationSet>(ref).catch(tolerate(403))
  return preserves(set, app.now, annotation) ? undefined : ref
}

/** Which paths hold only what an ApplicationSet has put there, since it would revert anything else. */
export async function generatedPaths(app: WatchedApp): Promise<(path: string) => boolean> {
  const ref = applicationSetOf(app.now)
  const set = ref && (await app.task.shared(Sets).read(ref))
  return (path) => Boolean(set) && !leaves(set, app.now, path)
}

/** One read of a set for all of its Applications. */
class Sets {
  readonly read: (ref: Ref) => Promise<ApplicationSet | undefined>

  constructor(taskFor: (target: Ref) => Task) {
    const get = (ref: Ref): Promise<ApplicationSet | undefined> =>
      argoOf(taskFor(ref)).get<ApplicationSet>(ref).catch(tolerate(403))
    this.read = memoize(get, { getCacheKey: keyOf })
  }
}

function leaves(set: ApplicationSet | undefined, app: Application, path: string): boolean {
  const { syncPolicy, ignoreApplicationDifferences } = set?.spec ?? {}
  const updates = !['create-only', 'create-delete'].includes(syncPolicy?.applicationsSync ?? '')
  return !updates || mayIgnore(rulesOfSet(ignoreApplicationDifferences), app, pathOfPointer(path))
}

function preserves(set: ApplicationSet | undefined, app: Application, annotation: string): boolean {
  return (
    set?.spec?.preservedFields?.annotations?.includes(annotation) || leaves(set, app, '/metadata/annotations')
  )
}

async function refuseIfParentReverts(app: WatchedApp, path: string): Promise<void> {
  const { task, now } = app
  if (!declares(now, path)) return
  const fluxOwner = fluxApplierOf(now, KUSTOMIZATION)?.name
  if (fluxOwner)
    return task.warn(`${app.label}: the Flux Kustomization ${fluxOwner} reverts ${path} if Git declares it.`)

  const ref = applicationOf(now)
  const parent = ref && (await app.argo.get<Application>(ref).catch(tolerate(403)))
  if (!parent || !entryOf(parent, task.target)) return
  if (mayIgnore(parent.spec.ignoreDifferences, now, pathOfPointer(path))) return

  const { selfHeal, enabled } = parent.spec.syncPolicy?.automated ?? {}
  const stopsItself = parent.metadata.uid === now.metadata.uid && path.startsWith('/spec/syncPolicy')
  const label = describe(refOf(parent))
  if (selfHeal && enabled !== false && !stopsItself) {
    throw new Refusal(
      `its parent, ${label}, self-heals and would revert this change. ${path.endsWith('/images') ? 'Set "write-back", suspend' : 'Suspend'} the parent, or add ${path} to its ignoreDifferences.`,
    )
  }
  task.warn(`${app.label}: the next sync of its parent, ${label}, reverts ${path}.`)
}

/** An apply leaves alone what its manifest does not declare. Without the record of one, assume that it does. */
function declares(app: Application, path: string): boolean {
  const applied = lastAppliedTo(app)
  return !applied || valueAt(applied, pathOfPointer(path)) !== undefined
}
