import { joinNames } from '../../../base/text.js'
import { hasBuiltInRule } from '../../../health/rules/assess.js'
import { describe } from '../../../model/objects.js'
import { short } from '../../../model/revisions.js'
import { proved, refuted, unprovable, type Gate } from '../../../verdict/check.js'
import { tipOf, type OperationState } from '../application.js'
import { comparisonError, isInSync, outOfSync, sameRevisions } from '../comparison.js'
import {
  describeOperation,
  hasFailedAfterApplying,
  isSelective,
  lastAttempt,
  retryingNote,
  revisionsOfState,
} from '../operation-memory.js'
import type { DeploymentSeen } from './deployment.js'
import { holdsOnlyHooks, restsAtPause } from './pause.js'

export const atRest: Gate<DeploymentSeen> = (seen) => {
  const { app, goal } = seen
  const what = 'it is at rest'
  const error = comparisonError(app)
  if (error) return [refuted(what, error)]
  const isFarEnough = goal.level === 'applied' ? holdsOnlyHooks(seen) : restsAtPause(seen)
  return app.operation && !isFarEnough
    ? [
        refuted(what, `${describeOperation(app.operation)} is running${retryingNote(app)}.`, {
          result: 'unknown',
        }),
      ]
    : []
}

/** Whether a failed operation has left its mark on what is live. */
export function hasSpoilt({ app, goal, deployed }: DeploymentSeen, last: OperationState): boolean {
  if (last.phase === 'Succeeded') return false
  return (
    !isInSync(app, goal) ||
    sameRevisions(revisionsOfState(last), deployed.revisions) ||
    hasFailedAfterApplying(last)
  )
}

/** Differing from Git is fine for an Application that is merely behind it. */
export const wholeRevision: Gate<DeploymentSeen> = ({ app, label, goal, deployed, isComparable }) => {
  const what = 'one whole revision is synced'
  const [live, last] = [short(deployed.revisions.join()), lastAttempt(app)]
  if (deployed.revisions.length === 0) return [refuted(what, 'it has never been synced.')]
  if (isComparable || isInSync(app, goal)) return [proved(what, { proves: ['applied'] })]
  if (last && isSelective(last) && !sameRevisions(revisionsOfState(last), deployed.revisions))
    return [
      refuted(
        what,
        `a selective sync has applied part of ${short(revisionsOfState(last).join())} over ${live}.`,
        { result: 'unknown' },
      ),
    ]
  const warning = `${label} is out of sync with ${short(tipOf(app).join())}: ${joinNames(outOfSync(app, goal).map(describe))}.`
  return [proved(what, { proves: ['applied'], warning })]
}

export const allAccountedFor: Gate<DeploymentSeen> = ({ survey }) =>
  survey
    .that('fine')
    .filter(({ ref, isGone, health }) => isGone && !health && hasBuiltInRule(ref))
    .map(({ ref }) =>
      unprovable(
        `${describe(ref)} exists`,
        `${describe(ref)} does not exist,`,
        'and nothing tells whether it is new at the tip.',
      ),
    )
