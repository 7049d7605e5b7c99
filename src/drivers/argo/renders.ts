import { isDeepStrictEqual } from 'node:util'
import { abortable, sleep } from '../../base/clock.js'
import { messageOf } from '../../base/errors.js'
import { FINISHED, lifetime } from '../../base/lifetime.js'
import { joinNames } from '../../base/text.js'
import { hookPhasesOf } from '../../model/marks/hooks.js'
import { describe, refOf, type KubeObject } from '../../model/objects.js'
import { short } from '../../model/revisions.js'
import { proved, refuted, unprovable, type Check } from '../../verdict/check.js'
import { revisionsIn, sourcesIn, sourcesOf, tipOf, type Pinned } from './application.js'
import { isInSync, sameRevisions } from './comparison.js'
import { reusesRenders } from './marks.js'
import { lastAttempt, resultsOf } from './operation-memory.js'
import { sourceOfApplication } from './source.js'
import type { WatchedApp } from './watched-app.js'

// "Synced" does not cover hooks, and may rest on an earlier commit's render. Only renders can tell what it leaves out.

/** A repository that does not answer must not hold up a verdict for longer. */
const PATIENCE_MS = 20_000

/** The objects that differ between two renders, or why there are no two. */
type Difference = { changed: string[] } | { whyUnknown: string }

/** Hooks that are new or have changed since the last full sync. */
export type UnrunHooks = { names: string } | { whyUnknown: string; hasHooks: boolean }

/** For an Application that is in sync at a tip to which no sync has taken it. */
export async function unrunHooks(app: WatchedApp): Promise<UnrunHooks | undefined> {
  const { now, argo } = app
  const [tip, last] = [{ revisions: tipOf(now), sources: sourcesOf(now) }, now.status?.history?.at(-1)]
  if (last && sameRevisions(revisionsIn(last), tip.revisions)) return undefined
  const hooksAt = async (pinned: Pinned | undefined): Promise<KubeObject[]> => {
    const objects = !pinned
      ? []
      : await (argo.manifests?.(now, revisionsIn(pinned)) ?? renderHere(app, pinned))
    return objects.filter((it) => hookPhasesOf(it).some((phase) => phase.endsWith('Sync')))
  }
  const difference = await patiently(app, async () => {
    const hooks = await hooksAt(tip)
    const changed = hooks.length > 0 ? changedIn(hooks, await hooksAt(last)) : []
    // A chart that makes up a value renders another hook each time.
    return changed.length > 0 && !argo.manifests && changedIn(hooks, await hooksAt(tip)).length > 0
      ? { whyUnknown: 'its hooks differ from one render to the next' }
      : { changed }
  })
  if ('whyUnknown' in difference)
    return { ...difference, hasHooks: resultsOf(now, lastAttempt(now)).some(({ hookType }) => hookType) }
  return difference.changed.length > 0 ? { names: joinNames(difference.changed) } : undefined
}

export function hooksHaveRun(app: WatchedApp, hooks: UnrunHooks | undefined): Check[] {
  const what = 'its hooks have run as this revision has them'
  if (!hooks) return []
  if ('names' in hooks) {
    const how = app.task.isChild ? 'Add it to "targets"' : 'Use "operation: sync"'
    const why = `the hook ${hooks.names} has changed since its last sync, and has not run: Argo CD does not compare hooks, so auto-sync starts nothing. ${how} to run it.`
    return [refuted(what, why, { result: 'blocked' })]
  }
  const why = `nothing shows whether a hook has changed since its last sync: ${hooks.whyUnknown}`
  return hooks.hasHooks && !app.task.isChild
    ? [unprovable(what, why, '"operation: sync" runs them in any case.')]
    : [proved('all but its hooks was compared, as this run cannot render its source')]
}

/** Under `manifest-generate-paths`: that what is live was rendered from these revisions, and not from others. */
export async function ownRender(app: WatchedApp, revisions: string[]): Promise<Check[]> {
  if (!reusesRenders(app.now)) return []
  const what = `what is live was rendered from ${short(app.show(revisions))}`
  const isAtTip = sameRevisions(revisions, tipOf(app.now))
  if (!isAtTip && app.task.settings.role !== 'inspect') await app.refreshIfAllowed()
  // A sync behind the tip is handed the tip's render, and would then be in sync with it.
  const lender = isAtTip ? revisionsIn(app.now.status?.history?.at(-1)) : tipOf(app.now)
  const isOwn = isAtTip
    ? !app.mayHoldOldRender || lender.length === 0 || sameRevisions(lender, revisions)
    : !isInSync(app.now, app.task.goal)
  if (isOwn) return [proved(what)]

  const difference = await patiently(app, async () => {
    const [own, lent] = await Promise.all([
      renderHere(app, { revisions }),
      renderHere(app, { revisions: lender }),
    ])
    return { changed: [...new Set([...changedIn(own, lent), ...changedIn(lent, own)])] }
  })
  const reuse = `Under manifest-generate-paths, Argo CD serves the render of ${short(app.show(lender))} for ${short(app.show(revisions))}`
  if ('whyUnknown' in difference)
    return [
      unprovable(
        what,
        `${reuse}, and this run cannot render them to compare: ${difference.whyUnknown}`,
        '"operation: sync" has the tip rendered anew.',
      ),
    ]
  const why = `${reuse}, though ${joinNames(difference.changed)} differs. Add all that the source reads to that annotation.`
  return [difference.changed.length === 0 ? proved(what) : refuted(what, why)]
}

/** False in doubt. */
export async function rendersTheSame(app: WatchedApp, live: Pinned, revisions: string[]): Promise<boolean> {
  // The server would hand out the very render that manifest-generate-paths has it keep.
  const render = (pinned: Pinned): Promise<KubeObject[]> =>
    (reusesRenders(app.now) ? undefined : app.argo.manifests?.(app.now, revisionsIn(pinned))) ??
    renderHere(app, pinned)
  const difference = await patiently(app, async () => {
    const [before, after] = await Promise.all([render(live), render({ revisions })])
    return { changed: [...changedIn(before, after), ...changedIn(after, before)] }
  })
  if ('whyUnknown' in difference)
    app.task.log(
      `it is not skipped, since this run cannot tell whether it has changed: ${difference.whyUnknown}`,
    )
  return 'changed' in difference && difference.changed.length === 0
}

function renderHere({ task, now }: WatchedApp, pinned: Pinned): Promise<KubeObject[]> {
  const [sources, revisions] = [sourcesIn(pinned), revisionsIn(pinned)]
  const parts = (sources.length > 0 ? sources : sourcesOf(now)).map((it, index) => ({
    ...it,
    targetRevision: revisions[index],
  }))
  return task.renderer.render({ ...sourceOfApplication(now), parts })
}

/** The names of the objects that `others` lacks, or has otherwise. */
function changedIn(objects: readonly KubeObject[], others: readonly KubeObject[]): string[] {
  return objects
    .filter((object) => !others.some((other) => isDeepStrictEqual(object, other)))
    .map((object) =>
      describe({ ...refOf(object), name: object.metadata.name ?? object.metadata.generateName }),
    )
}

async function patiently({ task }: WatchedApp, compare: () => Promise<Difference>): Promise<Difference> {
  const life = lifetime(task.signal)
  const tooLate = sleep(task.clock, PATIENCE_MS, life.signal).then(() => ({
    whyUnknown: 'rendering took too long.',
  }))
  const comparing = compare().catch((error: unknown) => ({ whyUnknown: messageOf(error) }))
  return abortable(Promise.race([comparing, tooLate]), task.signal).finally(() => life.abort(FINISHED))
}
