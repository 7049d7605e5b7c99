import { goalFor, type IntentTo, type Request } from '../../model/request.js'
import type { Plan } from '../../run/dispatch.js'
import { workFor } from '../../run/drivers.js'
import type { Services } from '../../run/run.js'
import type { Work } from '../../target/task.js'
import { abortAll, isUnderWay } from './abort.js'
import { findRollouts, type Found } from './find.js'
import { promote, whyNotToPromote } from './promote.js'

/** `promote` and `abort`, for every engine. All targets are checked before the first Rollout is written to. */
export function planSteering(
  request: Request,
  intent: IntentTo<'promote' | 'abort'>,
  services: Services,
): Plan {
  const writes = new Map<string | undefined, Promise<boolean>>()
  // Two targets may reach one Rollout, and each of them waits for the one write.
  const once = ({ rollout }: Found, write: () => Promise<boolean>): Promise<boolean> => {
    const writing = writes.get(rollout.metadata.uid) ?? write()
    writes.set(rollout.metadata.uid, writing)
    return writing
  }
  const workOn = (rollouts: readonly Found[]): Work => ({
    async start(task) {
      if (intent.is === 'abort') return abortAll(task, rollouts, once)
      const written = await Promise.all(rollouts.map((it) => once(it, () => promote(task, it, intent))))
      if (!written.includes(true)) return workFor(intent).start(task)
      task.publish({ changed: true })
      return workFor(intent).start({
        ...task,
        publish: (progress) => task.publish({ ...progress, changed: true }),
      })
    },
  })
  const isDue = (found: Found): boolean =>
    intent.is === 'abort' ? isUnderWay(found) : !whyNotToPromote(found, intent.force)
  return {
    find: async () =>
      (await findRollouts(request, intent.expectImages, services, isDue)).map(({ ref, rollouts }) => ({
        ref,
        goal: goalFor(ref, request),
        work: workOn(rollouts),
      })),
  }
}
