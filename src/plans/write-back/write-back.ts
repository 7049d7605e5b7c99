import pLimit from 'p-limit'
import { describe } from '../../model/objects.js'
import { goalFor, type Request } from '../../model/request.js'
import { onRedOf } from '../../model/waves.js'
import type { Plan } from '../../run/dispatch.js'
import type { Services } from '../../run/run.js'
import { mayGrow } from '../deploy.js'
import { placesThatAnswer, refIn, unlessFailed } from '../selection/places.js'
import { resolveTargets } from '../selection/resolve.js'
import { arrange } from '../waves/arrange.js'
import { imagesLiveIn, type LiveImages } from './live-images.js'
import { Round, type WriteBackIntent } from './round.js'
import { Sender, type SourceForge } from './sender.js'
import { planWaves } from './waves.js'

/** `signal` ends with the step. */
export function planWriteBack(
  request: Request,
  intent: WriteBackIntent,
  services: Services & SourceForge,
  signal: AbortSignal,
): Plan {
  const known = new Set<string>()
  const oneAtATime = pLimit(1)
  let source: LiveImages | undefined
  return {
    mayGrow: mayGrow(request),
    onRed: onRedOf(intent.is === 'commit' && intent.rollbackOnFailure),
    async find(given) {
      // A selector is asked again at the end, and what it has gained gets a commit of its own.
      const found = (await resolveTargets(given, request.selection)).filter(
        (ref) => !known.has(describe(ref)),
      )
      if (found.length === 0) return []
      const task = { ...given, places: placesThatAnswer(given, found) }
      const batches = known.size === 0 ? await arrange(task, request, found) : [{ refs: found }]
      for (const ref of found) known.add(describe(ref))
      if (intent.is === 'commit' && intent.imagesFrom)
        source ??= await imagesLiveIn({ ...intent, imagesFrom: intent.imagesFrom }, request, services)

      const reached = batches.map(({ refs }) => refs.filter(({ failure }) => !failure))
      const sender = new Sender({ ...services, signal }, intent, task)
      const planners =
        intent.is === 'commit' && batches.length > 1
          ? await planWaves(task, reached, intent, { source, sender })
          : []
      const step = { task, services, sender, intent, source, oneAtATime }
      return batches.flatMap(({ wave, refs }, index) => {
        const round = new Round(step, reached[index] ?? [], planners[index])
        return refs.map((ref) => ({
          ref: refIn(ref),
          wave,
          goal: goalFor(ref, request),
          work: unlessFailed(ref, round.work()),
        }))
      })
    },
  }
}
