import { Refusal } from '../../base/errors.js'
import { targetPolicy } from '../../deletion/cascade.js'
import { Guard } from '../../deletion/guard.js'
import type { Ref } from '../../model/objects.js'
import { isSelected } from '../../model/patterns.js'
import { controllerOf } from '../../target/target.js'
import type { Application, OperationState } from './application.js'
import { resultsOf } from './operation-memory.js'
import type { OperationIntent } from './orders.js'
import type { WatchedApp } from './watched-app.js'

export function prunedBy(app: Application, state: OperationState): Ref[] {
  return resultsOf(app, state).flatMap(({ ref, status }) => (status === 'Pruned' ? ref : []))
}

/** Why Argo CD must not be made to prune these, if it must not. */
export async function whyNotPrune(
  { task, now }: WatchedApp,
  { pruneKinds }: OperationIntent,
  refs: readonly Ref[],
): Promise<string | undefined> {
  const selected = refs.filter((ref) => isSelected(task.goal.resources, ref))
  const target = await controllerOf(task, now)
  return new Guard(task, targetPolicy(pruneKinds)).whyNotCascade({
    target,
    occasion: 'prune',
    refs: selected,
  })
}

export async function refuseLoss(
  app: WatchedApp,
  intent: OperationIntent,
  refs: readonly Ref[],
): Promise<void> {
  const why = await whyNotPrune(app, intent, refs)
  if (why)
    throw new Refusal(
      `"prune" would lose data: ${why}. Nothing was synced. Without "prune", it all stays.`,
      'blocked',
    )
}
