import { hasOverrides } from '../../model/goal.js'
import { deploysOthers } from '../../model/kinds.js'
import { sameRevision } from '../../model/revisions.js'
import { isOfSpec, refTo, resourcesOf, revisionsIn, tipOf } from './application.js'
import { awaitingPrune, isInSync, sameRevisions } from './comparison.js'
import { reusesRenders } from './marks.js'
import { isSelective, lastAttempt } from './operation-memory.js'
import type { Pins } from './pins.js'
import { rendersTheSame, unrunHooks } from './renders.js'
import type { WatchedApp } from './watched-app.js'

/**
 * For `only-changed`, after a refresh. `unchanged`: the wanted revision renders what the last sync applied.
 * `needs no sync`: the same, but it must still be proved. Undefined if it has changed, and in any doubt.
 */
export async function standingOf(
  app: WatchedApp,
  pins: Pins,
): Promise<'unchanged' | 'needs no sync' | undefined> {
  const { now, task } = app
  const [live, last, tip] = [now.status?.history?.at(-1), lastAttempt(now), tipOf(now)]
  if (!live || now.operation || last?.phase !== 'Succeeded' || isSelective(last)) return undefined
  if (hasOverrides(task.goal.overrides) || !isOfSpec(now, live)) return undefined
  const wanted = tip.map((revision, index) => {
    const pin = pins[index]
    return pin && !sameRevision(pin, revision) ? pin : revision
  })
  const isAtTip = sameRevisions(wanted, tip)
  if (isAtTip && (!isInSync(now, task.goal) || awaitingPrune(now).length > 0)) return undefined
  // Auto-sync, or an earlier run that failed, may have brought it here with a change that nobody has proved.
  if (sameRevisions(revisionsIn(live), wanted)) return isAtTip ? 'needs no sync' : undefined

  // Argo CD's comparison leaves out hooks and the fields that it ignores, and may rest on an older render.
  const isComparisonWhole = isAtTip && !now.spec.ignoreDifferences?.length && !reusesRenders(now)
  const isSame = isComparisonWhole ? !(await unrunHooks(app)) : await rendersTheSame(app, live, wanted)
  if (!isSame) return undefined
  const hasChildren = task.goal.recursive && resourcesOf(now).map(refTo).some(deploysOthers)
  if (!task.isGate && !hasChildren) return 'unchanged'
  return isAtTip ? 'needs no sync' : undefined
}
