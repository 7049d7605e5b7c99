import { ifRefused, Refusal } from '../../base/errors.js'
import type { Tips } from '../../edit/tips.js'
import type { IntentTo } from '../../model/request.js'
import { goalOfRevert } from '../../model/reverts.js'
import type { Task } from '../../target/task.js'
import { planDeploy, type ImageOrder } from './deploy.js'
import { deployIn, lastDeploy, type Undoing } from './deploys.js'
import type { LiveImages } from './live-images.js'
import { deployMessage, revertMessage } from './message.js'
import { about, type Planner } from './plan.js'
import { imagesToPromote } from './promotion.js'
import { refuseToOverwrite } from './race.js'
import { planRevert } from './revert.js'
import type { WrittenTarget } from './written-target.js'

/** `source` is what the target of `images-from` has. */
export function plannerOfDeploy(
  task: Task,
  targets: readonly WrittenTarget[],
  intent: IntentTo<'commit'>,
  source: LiveImages | undefined,
): Planner {
  return yieldingToNewer(task, async (tips) => {
    const order = await orderOf(task, targets, intent, source, tips)
    return { ...(await planDeploy(task, targets, order, tips)), promotedFrom: source?.label }
  })
}

/** What a deploy is to write for these targets. */
export async function orderOf(
  task: Task,
  targets: readonly WrittenTarget[],
  intent: IntentTo<'commit'>,
  source: LiveImages | undefined,
  tips: Tips,
): Promise<ImageOrder> {
  const { writeTo: places, commitMessage } = intent
  const word: ImageOrder['word'] = (...args) => deployMessage({ ...task.origin, commitMessage }, ...args)
  const named = intent.images.map(({ name }) => name)
  const images = source
    ? await imagesToPromote(task, source, named, { targets, tips, hasPlaces: places.length > 0 })
    : intent.images
  return { images, input: 'images', places, word }
}

export function plannerOfRollback(
  task: Task,
  targets: readonly WrittenTarget[],
  intent: IntentTo<'revert'>,
): Planner {
  const { writeTo: places, commitMessage } = intent
  const { commit, images } = goalOfRevert(intent.rollbackTo)
  const wording = { ...task.origin, commitMessage }
  if (images) {
    // Without the trailer of a deploy, so that no later rollback brings back what this one leaves.
    const word: ImageOrder['word'] = (...args) => revertMessage(wording, ...args)
    return yieldingToNewer(task, async (tips) => {
      const plan = await planDeploy(task, targets, { images, input: 'rollback-to', places, word }, tips)
      const left = await Promise.all(targets.map((it) => lastDeploy(it, tips).catch(ifRefused([]))))
      const commits = [
        ...left.flat().map(({ deploy }) => deploy.commit),
        ...plan.drafts.map(({ parent }) => parent),
      ]
      return { ...plan, reverted: plan.drafts.length > 0 ? commits : [] }
    })
  }

  const find = async (target: WrittenTarget, tips: Tips): Promise<Undoing[]> => {
    const found = await (commit ? deployIn(commit, target, tips) : lastDeploy(target, tips))
    if (commit || found.length > 0) return found
    throw new Refusal('no commit that "write-back" made for it is still in force, so there is none to undo.')
  }
  let finding: Promise<Undoing[][]> | undefined
  return async (tips) => {
    // Chosen once: if another run's rollback wins the race, this one must not go a step further back.
    finding ??= Promise.all(targets.map((target) => about(target, find(target, tips))))
    const undoings = (await finding).flat()
    if (commit && undoings.length === 0)
      throw new Refusal(
        `"rollback-to" names ${commit}, which is no commit that "write-back" made for these targets.`,
      )
    const spared = targets
      .flatMap(({ own }) => own)
      .filter((it) => !undoings.some(({ target }) => target === it))
    return planRevert(task, { ...wording, undoings, spared, places }, tips)
  }
}

/** `first` is what the step saw when it began, if that was before the planner's first turn. */
export function yieldingToNewer({ origin }: Task, planner: Planner, first?: Tips): Planner {
  return async (tips) => {
    const plan = await planner(tips)
    await refuseToOverwrite(plan, (first ??= tips), origin)
    return plan
  }
}
