import { Refusal } from '../../base/errors.js'
import { sameRevision, short } from '../../model/revisions.js'
import { matchRevision } from '../revision-match.js'
import { awaiting } from '../task.js'
import { tipOf, type Hydration } from './application.js'
import type { Pins } from './pins.js'
import type { WatchedApp } from './watched-app.js'

/** A comparison that runs beside the hydrator can take the request away before it is seen. */
const ASK_AGAIN_MS = 2_000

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
  if (!mayWrite) await task.wakeup.until(() => isPinned() || awaiting(task, `the hydration of ${short(pin)}`))

  const { drySHA = '', hydratedSHA } = status().lastSuccessfulOperation ?? {}
  if (!pin) return [undefined]
  const match = isPinned()
    ? undefined
    : await matchRevision(task, app.now.spec.sourceHydrator?.drySource.repoURL ?? '', pin, drySHA)
  if (!match || match.is === 'contained') return [hydratedSHA]
  const message = `the hydrator renders only its branch's tip, ${short(drySHA)}, which is not known to stand for ${short(pin)}.`
  throw new Refusal(message, match.is === 'unproven' ? 'unknown' : 'failed')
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

async function hydrateTip(app: WatchedApp): Promise<void> {
  const { task } = app
  const current = (): Hydration | undefined => app.now.status?.sourceHydrator?.currentOperation
  const isIdle = (): boolean | undefined =>
    current()?.phase !== 'Hydrating' || awaiting(task, 'the source hydrator')
  await task.wakeup.until(isIdle)
  const before = JSON.stringify(current())
  const hasRun = (): boolean => JSON.stringify(current()) !== before
  for (let attempt = 0; attempt < 2 && !hasRun(); attempt++) {
    await app.refresh({ hydrate: true })
    const askAgainAt = task.clock.now() + ASK_AGAIN_MS
    await task.wakeup.until(() => hasRun() || task.wakeup.reached(askAgainAt))
  }
  await task.wakeup.until(isIdle)
  if (current()?.phase === 'Failed') throw new Refusal(`hydration failed: ${current()?.message}`)
  if (!current())
    throw new Refusal('nothing hydrates it. Is the source hydrator enabled in Argo CD?', 'blocked')
}
