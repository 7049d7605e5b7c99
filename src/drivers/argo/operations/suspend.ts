import { omit } from 'es-toolkit/object'
import { isPlainObject } from 'es-toolkit/predicate'
import { Refusal } from '../../../base/errors.js'
import { timestamp } from '../../../base/text.js'
import type { Patch } from '../../../clients/kube/feed.js'
import { annotationOf, jsonIn } from '../../../model/objects.js'
import { succeeded, type Verdict } from '../../../model/report.js'
import type { IntentTo } from '../../../model/request.js'
import { short } from '../../../model/revisions.js'
import {
  isAutomated,
  isOfSpec,
  revisionsIn,
  sourcesOf,
  tipOf,
  type Application,
  type Automated,
} from '../application.js'
import { isInSync, sameRevisions } from '../comparison.js'
import { FAILED, failedAt } from '../failed.js'
import { isSuspended, SAVED, suspensionOf } from '../marks.js'
import { lastAttempt, revisionsOfState } from '../operation-memory.js'
import { refuseIfReverted } from '../owners.js'
import type { WatchedApp } from '../watched-app.js'
import { rolledBackTo } from './rollback.js'

/** With a `reason` it is a freeze, which is noted also where auto-sync is off already. */
export async function suspend(app: WatchedApp, { reason }: IntentTo<'suspend'>): Promise<Verdict> {
  const isDone = (it: Application): boolean =>
    !isAutomated(it) && (!reason || suspensionOf(it)?.reason === reason)
  if (isDone(app.now)) return succeeded(`${app.label}: auto-sync is already off.`)
  const wasOn = isAutomated(app.now)
  await refuseIfReverted(app, '/spec/syncPolicy/automated', SAVED)
  const suspended = { by: app.task.origin.actor, at: timestamp(app.task.clock.now()), reason }
  await app.annotate((current) => {
    if (isDone(current)) return undefined
    const noting = (block: object | null | undefined): Patch => ({
      metadata: { annotations: { [SAVED]: JSON.stringify({ ...block, suspended }) } },
    })
    if (!isAutomated(current))
      return noting(isSuspended(current) ? savedAutomation(current) : { wasManual: true })
    // The whole block goes, since CRDs before 3.1 drop `enabled: false` and would leave auto-sync on.
    return { ...noting(current.spec.syncPolicy?.automated), spec: { syncPolicy: { automated: null } } }
  })
  app.task.publish({ changed: true })
  if (app.now.operation) app.task.warn(`${app.label}: an operation is still running. "terminate" ends it.`)
  return succeeded(wasOn ? `${app.label}: auto-sync is suspended.` : `${app.label} is suspended.`)
}

export async function resume(app: WatchedApp): Promise<Verdict> {
  const wasOn = isAutomated(app.now)
  if (annotationOf(app.now, SAVED) === undefined) {
    return succeeded(
      `${app.label} was not suspended by this action, and auto-sync stays ${wasOn ? 'on' : 'off'}.`,
    )
  }
  const staysManual = !wasOn && savedAutomation(app.now).wasManual
  if (!wasOn && !staysManual) await warnOfFailedTip(app)
  await app.feed.update(() => {
    if (annotationOf(app.now, SAVED) === undefined) return undefined
    const metadata = { annotations: { [SAVED]: null } }
    if (isAutomated(app.now) || staysManual) return { metadata }
    const automated = savedAutomation(app.now)
    const meanwhile = app.now.spec.syncPolicy?.automated
    return {
      metadata,
      spec: {
        syncPolicy: {
          automated: { ...automated, ...(meanwhile && { ...meanwhile, enabled: automated.enabled ?? null }) },
        },
      },
    }
  })
  app.task.publish({ changed: !wasOn })
  if (staysManual) return succeeded(`${app.label} is no longer suspended, and is synced by hand as before.`)
  return succeeded(
    `${app.label}: ${wasOn ? 'someone had turned auto-sync on again, and their settings were kept' : 'auto-sync is back as it was'}.`,
  )
}

function savedAutomation(app: Application): Automated & { wasManual?: true } {
  const saved = jsonIn(app, SAVED)
  if (isPlainObject(saved)) return omit(saved, ['suspended'])
  throw new Refusal(
    `its annotation ${SAVED} is not the JSON that "suspend" saved. Restore syncPolicy.automated by hand.`,
  )
}

async function warnOfFailedTip(app: WatchedApp): Promise<void> {
  if (annotationOf(app.now, FAILED) === undefined && !rolledBackTo(app.now)) return
  // A fix may have been pushed since the last comparison.
  await app.refreshIfAllowed()
  const { now } = app
  const [revisions, last] = [tipOf(now), lastAttempt(now)]
  const at = failedAt(now, { revisions, sources: sourcesOf(now) })
  // Auto-sync does not try again what was tried last.
  const wasTriedLast =
    last && sameRevisions(revisionsOfState(last), revisions) && isOfSpec(now, last.syncResult)
  const wasLeft =
    rolledBackTo(now) && now.status?.history?.some((it) => sameRevisions(revisionsIn(it), revisions))
  if ((at ?? wasLeft) && !wasTriedLast && !isInSync(now, app.task.goal))
    app.task.warn(
      `${app.label}: auto-sync will deploy ${short(app.show(revisions))} again, which ${at ? `failed at ${at}` : 'was rolled back'}. Push a fix, or revert it.`,
    )
}
