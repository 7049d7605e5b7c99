import type { Inputs } from '../../model/inputs.js'
import { keyOf } from '../../model/objects.js'
import type { GitSources } from '../../target/git-sources.js'
import { about, type Planner } from './plan.js'

/**
 * Refuses to plan what a suspension or a sync window would keep from being deployed. `own` are the targets' own sources,
 * and only the plan tells which children get a commit. A pull request is merged later, when other windows are open, so
 * its draft can be asked again then.
 */
export function unlessHeld(planner: Planner, own: readonly GitSources[], mode: Inputs['writeBack']): Planner {
  const check = (all: readonly GitSources[], isChild: boolean, heedsWindows: boolean): Promise<unknown> =>
    Promise.all(all.map((it) => about(it, it.refuseIfHeld({ isChild, heedsWindows }))))
  const keys = new Set(own.map(({ ref }) => keyOf(ref)))
  const landsNow = mode !== 'pull-request'
  return async (tips) => {
    await check(own, false, landsNow)
    const plan = await planner(tips)
    const children = plan.wantedImages
      .filter(({ target, images }) => images.length > 0 && !keys.has(keyOf(target.ref)))
      .map(({ target }) => target)
    await check(children, true, landsNow)
    const refuseIfHeld = (): Promise<unknown> =>
      Promise.all([check(own, false, true), check(children, true, true)])
    return { ...plan, drafts: plan.drafts.map((draft) => ({ ...draft, refuseIfHeld })) }
  }
}
