import { Refusal } from '../../../base/errors.js'
import { sameRevision, short } from '../../../model/revisions.js'
import { establish } from '../../../verdict/prove.js'
import { matchRevision, revisionCheck } from '../../../verdict/revision.js'
import { tipOf, type Application, type Hydration } from '../application.js'
import type { Pins } from '../pins.js'
import type { WatchedApp } from '../watched-app.js'

/** A comparison that runs beside the hydrator can take the request away before it is seen. */
const ASK_AGAIN_MS = 2_000
const HYDRATED = 'it is hydrated'

/** Has the dry commit hydrated, and turns its pin into one on the hydrated branch, which is what Argo CD syncs. */
export async function hydrate(app: WatchedApp, [pin]: Pins, mayWrite: boolean): Promise<Pins> {
  const { task } = app
  if (app.now.spec.sourceHydrator?.hydrateTo) return promoted(app, pin, mayWrite)
  const status = (): { currentOperation?: Hydration; lastSuccessfulOperation?: Hydration } =>
    app.now.status?.sourceHydrator ?? {}
  const isPinned = (): boolean => {
    const { drySHA = '', hydratedSHA = '' } = status().lastSuccessfulOperation ?? {}
    return pin !== undefined && [drySHA, hydratedSHA].some((commit) => sameRevision(pin, commit))
  }
  if (mayWrite && !isPinned()) await hydrateTip(app)
  if (!mayWrite) await app.until(HYDRATED, () => !isPinned() && `the hydration of ${short(pin)}`)

  const { drySHA = '', hydratedSHA } = status().lastSuccessfulOperation ?? {}
  // Also without a pin: the last comparison may be from before the hydrator pushed.
  if (!pin) return [hydratedSHA || undefined]
  if (isPinned()) return [hydratedSHA]
  const match = await matchRevision(task, app.now.spec.sourceHydrator?.drySource.repoURL ?? '', pin, drySHA)
  const otherwise = `the hydrator renders only its branch's tip, ${short(drySHA)}, which is not known to stand for ${short(pin)}.`
  await establish(task, [
    () => [revisionCheck(match, { label: app.label, where: 'its dry source', arrival: 'over', otherwise })],
  ])
  return [hydratedSHA]
}

/** With `hydrateTo`, a hydrated commit waits on another branch for someone to promote it, and must not be synced before. */
async function promoted(app: WatchedApp, pin: string | undefined, mayWrite: boolean): Promise<Pins> {
  if (mayWrite) await app.refresh()
  const [tip = ''] = tipOf(app.now)
  if (!pin)
    app.task.warn(`${app.label} has hydrateTo, so only what has been promoted to its sync branch counts.`)
  if (!pin || [tip, app.show([tip]) ?? ''].some((commit) => sameRevision(pin, commit))) return [pin && tip]
  throw new Refusal(
    `it has hydrateTo, and its sync branch is at ${short(tip)}. Promote ${short(pin)}, and pass the commit that this makes.`,
    'blocked',
  )
}

/**
 * From Argo CD 3.5, which keeps the last dry revision that it compared, a normal request hydrates nothing if that
 * comparison finds no change, or fails. Earlier versions ignore a hard one.
 */
function hydrationRequestFor({ status }: Application): 'normal' | 'hard' {
  return status?.sourceHydrator?.lastComparedDryRevision ? 'hard' : 'normal'
}

async function hydrateTip(app: WatchedApp): Promise<void> {
  const { task } = app
  const current = (): Hydration | undefined => app.now.status?.sourceHydrator?.currentOperation
  const idle = (): Promise<void> =>
    app.until(HYDRATED, () => current()?.phase === 'Hydrating' && 'the source hydrator')
  await idle()
  const before = JSON.stringify(current())
  const hasRun = (): boolean => JSON.stringify(current()) !== before
  for (let tries = 0; tries < 2 && !hasRun(); tries++) {
    await app.refresh({ hydrate: hydrationRequestFor(app.now) })
    const askAgainAt = task.clock.now() + ASK_AGAIN_MS
    await task.wakeup.until(() => hasRun() || task.wakeup.reached(askAgainAt))
  }
  await idle()
  if (current()?.phase === 'Failed') throw new Refusal(`hydration failed: ${current()?.message}`)
  if (!current())
    throw new Refusal('nothing hydrates it. Is the source hydrator enabled in Argo CD?', 'blocked')
}
