import type { Survey } from '../../../health/survey.js'
import type { Goal } from '../../../model/goal.js'
import { isKind, ROLLOUT } from '../../../model/kinds.js'
import { pending, proved, type Gate } from '../../../verdict/check.js'
import { tipOf, type Application } from '../application.js'
import { isInSync, sameRevisions } from '../comparison.js'
import { describeOperation, hasEnded, resultsOf, revisionsOfState } from '../operation-memory.js'

interface PauseSeen {
  app: Application
  goal: Goal
  survey: Survey
}

/** The running operation has applied every resource, and holds back only hooks until a Rollout is healthy. */
export function holdsOnlyHooks({ app, goal }: Omit<PauseSeen, 'survey'>): boolean {
  const state = app.status?.operationState
  if (!state || hasEnded(state) || state.phase !== 'Running') return false
  return (
    resultsOf(app, state).some(({ ref, hookPhase }) => hookPhase === 'Running' && isKind(ref, ROLLOUT)) &&
    sameRevisions(revisionsOfState(state), tipOf(app)) &&
    isInSync(app, goal)
  )
}

/** Such an operation cannot end before the promotion, so under `wait: paused` it has come as far as it can. */
export function restsAtPause(seen: PauseSeen): boolean {
  return holdsOnlyHooks(seen) && seen.survey.all.some(({ isPaused }) => isPaused)
}

export const endedOrAtPause: Gate<PauseSeen> = (seen) => {
  const { operation } = seen.app
  if (!operation || operation.sync?.dryRun) return []
  const what = 'the operation has only hooks left, which follow the promotion'
  return [restsAtPause(seen) ? proved(what) : pending(what, `${describeOperation(operation)} to end`)]
}
