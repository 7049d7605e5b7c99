import { Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import { describe } from '../../model/objects.js'
import { describeSuspension } from '../../model/report.js'
import type { GitSources } from '../../target/git-sources.js'
import type { Task } from '../../target/task.js'
import { isAutomated, type Application } from './application.js'
import { reconciled } from './gates/reconciled.js'
import { suspensionOf } from './marks.js'
import { argoOf } from './watched-app.js'
import { closedAmong } from './windows.js'

/** A commit that Argo CD does not deploy now would lie in wait, and go live when nobody watches. */
export async function refuseIfHeld(
  task: Task,
  { isChild, heedsWindows }: Parameters<GitSources['refuseIfHeld']>[0],
): Promise<void> {
  const argo = argoOf(task)
  const app = await argo.get<Application>(task.target)
  const [ignored] = reconciled({ app })
  if (ignored?.is === 'failing') throw new Refusal(ignored.why, ignored.result)
  if (!app) return
  const suspension = suspensionOf(app)
  if (suspension)
    throw new Refusal(
      `${describe(task.target)} is suspended${describeSuspension(suspension)}. Run "resume" on it first.`,
      'blocked',
    )
  if (!heedsWindows) return

  const windows = await argo.syncWindows(app)
  if (!windows)
    return task.warn(
      `Without "get" on the AppProject ${app.spec.project ?? 'default'}, a closed sync window is noticed only after the push.`,
    )
  const closed = closedAmong(windows)
  if (closed.length === 0) return
  // The step syncs by hand where auto-sync does not act, but never a child.
  const passes =
    closed.every(({ manualSync }) => manualSync) &&
    !isChild &&
    (!isAutomated(app) || (await argo.maySync(app)))
  if (passes) return
  const names = joinNames(
    closed.map(({ kind, schedule, duration }) => `${kind} at "${schedule}" for ${duration}`),
  )
  throw new Refusal(
    `a sync window of its project does not allow a sync now (${names}), so nothing was pushed.`,
    'blocked',
  )
}
