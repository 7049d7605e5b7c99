import { ARGO_DRIVER } from '../drivers/argo/driver.js'
import { WORKLOAD_DRIVER } from '../drivers/workload/driver.js'
import { familyOf, type Family } from '../model/kinds.js'
import type { Intent } from '../model/request.js'
import type { ControllerDriver, Driver, Drivers } from '../target/target.js'
import type { Leftover, Task, Work } from '../target/task.js'

const flux = async (): Promise<ControllerDriver> => (await import('../drivers/flux/driver.js')).FLUX_DRIVER

const BY_FAMILY: Record<Family, () => Promise<Driver>> = {
  argo: () => Promise.resolve(ARGO_DRIVER),
  flux,
  workload: () => Promise.resolve(WORKLOAD_DRIVER),
  release: async () => (await import('../drivers/release/driver.js')).RELEASE_DRIVER,
}

export const DRIVERS: Drivers = {
  for: (kind) => BY_FAMILY[familyOf(kind)](),
  ofController: (kind) => (familyOf(kind) === 'argo' ? Promise.resolve(ARGO_DRIVER) : flux()),
}

/** The work of whichever driver the target turns out to need. */
export function workFor(intent: Intent): Work {
  let work: Work | undefined
  return {
    start: async (task) => (work = (await task.drivers.for(task.target)).work(intent)).start(task),
    undo: (terms) => work?.undo?.(terms),
  }
}

export async function endLeftover(task: Task, leftover: Leftover): Promise<void> {
  const driver = await task.drivers.for(leftover.type === 'hook' ? leftover.owner : leftover.ref)
  await driver.endLeftover?.(task, leftover)
}
