import { messageOf } from '../../base/errors.js'
import { timestamp } from '../../base/text.js'
import type { Verdict } from '../../model/report.js'
import { short } from '../../model/revisions.js'
import { isOpen, type Check } from '../../verdict/check.js'
import { isAboutHealth } from '../../verdict/resources.js'
import type { Task } from '../../target/task.js'
import { revisionsIn, type Pinned } from './application.js'
import { FAILED, failedAt, noting } from './failed.js'
import { NOTHING_UNHEALTHY } from './gates/deployment.js'
import { SUCCEEDED } from './gates/operation.js'
import { WatchedApp, watchObject } from './watched-app.js'

/** Has the verdict on this deployment noted on the Application, for a later rollback or `resume`. */
export function noteOutcomeOf(app: WatchedApp, deployment: Pinned | undefined): void {
  const { goal, settings, ledger } = app.task
  if (revisionsIn(deployment).length === 0 || settings.role === 'inspect') return
  if (!app.judged)
    app.task.onVerdict(async (verdict, task) => {
      const { now, judged = {} } = app
      const hasFailed = isItsFault(verdict, ledger.current)
      const isRedeemed =
        verdict.result === 'succeeded' && verdict.proved === 'healthy' && goal.resources.length === 0
      if (hasFailed || (isRedeemed && failedAt(now, judged))) await note(task, judged, hasFailed)
    })
  app.judged = deployment
}

/** Not when it was overtaken or altered, say, or a permission was missing. A failure after "healthy" is that of `verify`. */
function isItsFault({ result, proved }: Verdict, checks: readonly Check[]): boolean {
  const blames = (check: Check): boolean =>
    isAboutHealth(check) || [SUCCEEDED, NOTHING_UNHEALTHY].includes(check.what)
  const isRed = result === 'failed' || result === 'timed-out'
  return isRed && (proved === 'healthy' || proved === 'paused' || checks.filter(isOpen).some(blames))
}

async function note(task: Task, deployment: Pinned, hasFailed: boolean): Promise<void> {
  const at = hasFailed ? timestamp(task.clock.now()) : undefined
  try {
    const feed = await watchObject(task)
    await feed.reread()
    await new WatchedApp(task, feed).annotate((current) =>
      Boolean(failedAt(current, deployment)) === hasFailed
        ? undefined
        : { metadata: { annotations: { [FAILED]: noting(current, deployment, at) } } },
    )
  } catch (error) {
    const what = `${short(revisionsIn(deployment).join())} ${hasFailed ? 'has failed' : 'is healthy again'}`
    task.log(`could not note for "rollback-to: last-good" that ${what}: ${messageOf(error)}`)
  }
}
