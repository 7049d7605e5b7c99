import { Refusal } from '../../base/errors.js'
import { tolerate } from '../../http/api-error.js'
import { APPLICATION, KUSTOMIZATION } from '../../model/kinds.js'
import { describe, refOf, type KubeObject } from '../../model/objects.js'
import { fluxApplierOf } from '../appliers.js'
import type { Application } from './application.js'
import { entryOf } from './comparison.js'
import { applicationSetOf, lastAppliedTo, parentOf } from './marks.js'
import type { WatchedApp } from './watched-app.js'

interface Ignored {
  name?: string
  jsonPointers?: string[]
  jqPathExpressions?: string[]
}

type ApplicationSet = KubeObject<{
  syncPolicy?: { applicationsSync?: string }
  ignoreApplicationDifferences?: Ignored[]
  preservedFields?: { annotations?: string[] }
}>

/** Refuses a change to `path`, and to an annotation that goes with it, that an owner would take back. */
export async function refuseIfReverted(app: WatchedApp, path: string, annotation?: string): Promise<void> {
  const setRef = applicationSetOf(app.now)
  if (!setRef) return refuseIfParentReverts(app, path)
  const set = await app.argo.get<ApplicationSet>(setRef).catch(tolerate(403))
  if (['create-only', 'create-delete'].includes(set?.spec?.syncPolicy?.applicationsSync ?? '')) return
  const ignores = (pointer: string): boolean =>
    covers(set?.spec?.ignoreApplicationDifferences, app.now, pointer)
  const keepsAnnotation =
    !annotation ||
    set?.spec?.preservedFields?.annotations?.includes(annotation) ||
    ignores('/metadata/annotations')
  if (ignores(path) && keepsAnnotation) return
  const preserve = annotation ? `, and ${annotation} to its preservedFields.annotations` : ''
  const unseen = set ? '' : ' (as far as is known: it cannot be read)'
  throw new Refusal(
    `${describe(setRef)} would revert this change${unseen}. Add ${path} to its ignoreApplicationDifferences${preserve}.`,
  )
}

async function refuseIfParentReverts(app: WatchedApp, path: string): Promise<void> {
  const { task, now } = app
  if (!declares(now, path)) return
  const fluxOwner = fluxApplierOf(now, KUSTOMIZATION)?.name
  if (fluxOwner)
    return task.warn(`${app.label}: the Flux Kustomization ${fluxOwner} reverts ${path} if Git declares it.`)

  const ref = parentOf(now)
  const parent = ref && (await app.argo.get<Application>(ref).catch(tolerate(403)))
  if (!parent || !entryOf(parent, task.target)) return
  const rules = parent.spec.ignoreDifferences?.filter(({ kind }) => kind === APPLICATION.kind || kind === '*')
  if (covers(rules, now, path)) return

  const { selfHeal, enabled } = parent.spec.syncPolicy?.automated ?? {}
  const stopsItself = parent.metadata.uid === now.metadata.uid && path.startsWith('/spec/syncPolicy')
  const label = describe(refOf(parent))
  if (selfHeal && enabled !== false && !stopsItself) {
    throw new Refusal(
      `its parent, ${label}, self-heals and would revert this change. Suspend the parent, or add ${path} to its ignoreDifferences.`,
    )
  }
  task.warn(`${app.label}: the next sync of its parent, ${label}, reverts ${path}.`)
}

/** An apply leaves alone what its manifest does not declare. Without the record of one, assume that it does. */
function declares(app: Application, path: string): boolean {
  const applied = lastAppliedTo(app)
  if (!applied) return true
  const fields = path.split('/').slice(1)
  return (
    fields.reduce<unknown>(
      (value, field) => (value as Record<string, unknown> | undefined)?.[field],
      applied,
    ) !== undefined
  )
}

function covers(rules: Ignored[] = [], app: Application, path: string): boolean {
  return rules
    .filter(({ name }) => !name || name === app.metadata.name)
    .flatMap(({ jsonPointers = [], jqPathExpressions = [] }) => [
      ...jsonPointers,
      ...jqPathExpressions.map((it) => it.replaceAll('.', '/')),
    ])
    .some((pointer) => `${path}/`.startsWith(`${pointer}/`))
}
