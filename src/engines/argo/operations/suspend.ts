import { Refusal } from '../../../base/errors.js'
import { annotationOf } from '../../../model/objects.js'
import { succeeded, type Verdict } from '../../../model/report.js'
import { isAutomated, type Automated } from '../application.js'
import { isRefreshing, SAVED, wouldLoseAnnotation } from '../marks.js'
import { refuseIfReverted } from '../owners.js'
import type { WatchedApp } from '../watched-app.js'

export async function suspend(app: WatchedApp): Promise<Verdict> {
  if (!isAutomated(app.now)) return succeeded(`${app.label}: auto-sync is already off.`)
  await refuseIfReverted(app, '/spec/syncPolicy/automated', SAVED)
  while (app.feed.current && isAutomated(app.now)) {
    if (wouldLoseAnnotation(app.now))
      await app.until(
        'no refresh is running',
        () => isRefreshing(app.now) && "Argo CD's controller to end a refresh",
        app.reminder,
      )
    await app.feed.update(() => {
      if (!isAutomated(app.now) || wouldLoseAnnotation(app.now)) return undefined
      const saved = JSON.stringify(app.now.spec.syncPolicy?.automated)
      // The whole block goes, since CRDs before 3.1 drop `enabled: false` and would leave auto-sync on.
      return { metadata: { annotations: { [SAVED]: saved } }, spec: { syncPolicy: { automated: null } } }
    })
  }
  app.task.publish({ changed: true })
  if (app.now.operation) app.task.warn(`${app.label}: an operation is still running. "terminate" ends it.`)
  return succeeded(`${app.label}: auto-sync is suspended.`)
}

export async function resume(app: WatchedApp): Promise<Verdict> {
  const wasOn = isAutomated(app.now)
  if (annotationOf(app.now, SAVED) === undefined) {
    return succeeded(
      `${app.label} was not suspended by this action, and auto-sync stays ${wasOn ? 'on' : 'off'}.`,
    )
  }
  await app.feed.update(() => {
    const saved = annotationOf(app.now, SAVED)
    if (saved === undefined) return undefined
    const metadata = { annotations: { [SAVED]: null } }
    if (isAutomated(app.now)) return { metadata }
    const automated = parseSaved(saved)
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
  return succeeded(
    `${app.label}: ${wasOn ? 'someone had turned auto-sync on again, and their settings were kept' : 'auto-sync is back as it was'}.`,
  )
}

function parseSaved(saved: string): Automated {
  try {
    return JSON.parse(saved) as Automated
  } catch {
    throw new Refusal(
      `its annotation ${SAVED} is not the JSON that "suspend" saved. Restore syncPolicy.automated by hand.`,
    )
  }
}
