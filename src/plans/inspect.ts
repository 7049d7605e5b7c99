import type { Goal } from '../model/goal.js'
import type { Report } from '../model/report.js'
import type { Request } from '../model/request.js'
import { dispatch } from '../run/dispatch.js'
import type { Services } from '../run/run.js'
import type { TargetRun } from '../run/target-run.js'
import { planForDrivers } from './deploy.js'

/** A `status` within another plan, which has to know what is live before it writes. It logs nothing. */
export function inspect(
  { selection, settings }: Pick<Request, 'selection' | 'settings'>,
  goal: Goal,
  services: Services,
): Promise<{ report: Report; targets: readonly TargetRun[] }> {
  const status: Request = {
    operation: 'status',
    isDryRun: false,
    intent: { is: 'status' },
    selection,
    goal: { ...goal, retriesAborted: false },
    settings: { ...settings, role: 'inspect' },
  }
  return dispatch(status, { ...services, log: () => {} }, planForDrivers(status))
}
