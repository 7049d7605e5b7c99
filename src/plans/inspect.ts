import type { Goal } from '../model/goal.js'
import type { Report } from '../model/report.js'
import type { Request } from '../model/request.js'
import { dispatch } from '../run/dispatch.js'
import type { Services } from '../run/run.js'
import type { TargetRun } from '../run/target-run.js'
import type { Task } from '../target/task.js'
import { planForDrivers } from './deploy.js'
import { resolveTargets } from './selection/resolve.js'

/**
 * A `status` within another plan, which has to know what is live before it writes. It logs nothing.
 * `reach` is for reading more where the targets are, and is absent if the look ended before it began.
 */
export async function inspect(
  { selection, settings }: Pick<Request, 'selection' | 'settings'>,
  goal: Goal,
  services: Services,
): Promise<{ report: Report; targets: readonly TargetRun[]; reach?: Task }> {
  const status: Request = {
    operation: 'status',
    isDryRun: false,
    intent: { is: 'status' },
    selection: { ...selection, waves: [] },
    goal: { ...goal, retriesAborted: false },
    settings: { ...settings, role: 'inspect' },
  }
  let reach: Task | undefined
  const plan = planForDrivers(status, (task) => resolveTargets((reach = task), selection))
  return { ...(await dispatch(status, { ...services, log: () => {} }, plan)), reach }
}
