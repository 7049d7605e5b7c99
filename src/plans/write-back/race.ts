import { ifRefused, Verbatim } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import type { Branch } from '../../clients/git/repository.js'
import type { Tips } from '../../edit/tips.js'
import { readValue } from '../../edit/yaml-edit.js'
import { sameName } from '../../model/images.js'
import { parsePlace } from '../../model/places.js'
import { short, type Origin } from '../../model/revisions.js'
import { imagesAt, type GitSources } from '../../target/git-sources.js'
import { changesFor } from './deploys.js'
import { textAt } from './draft.js'
import { isOfEarlierRun, type Change } from './message.js'
import type { CommitPlan } from './plan.js'

/**
 * For a plan that was made anew after another push won. `first` is what the step saw when it began. Only an earlier run
 * of this workflow may be written over: any other commit that has set the same image since is the newer wish.
 */
export async function refuseToOverwrite(
  { drafts, wantedImages, tips }: CommitPlan,
  first: Tips,
  origin: Origin,
): Promise<void> {
  for (const { branch, parent, changes } of drafts) {
    const { commit: since } = await first.of({ url: branch.repository.remote.url, revision: branch.name })
    for (const { target } of since === parent ? [] : wantedImages)
      for (const change of changesFor(target, changes)) {
        const versionsAt = async (commit: string): Promise<string> =>
          joinNames(
            (await versionsOf(target, change, branch, tips.with([[branch, commit]]))).sort(),
            Infinity,
          )
        const now = await versionsAt(parent)
        if ((await versionsAt(since)) === now) continue

        const commits = await branch.repository.history.between(since, parent)
        let [winner] = commits
        for (const earlier of commits.slice(1)) {
          if ((await versionsAt(earlier.commit)) !== now) break
          winner = earlier
        }
        if (winner && isOfEarlierRun(winner.message, origin)) continue
        throw new Verbatim(
          `${change.target}: ${short(winner?.commit ?? parent)} set ${now} while this step was at work, so nothing was pushed over it. To replace that too, run the step again.`,
          'blocked',
        )
      }
  }
}

/** Of the images that the change replaces. For a target that is not rendered, the values at its places. */
async function versionsOf(
  target: GitSources,
  { from, to, places, isGiven }: Change,
  branch: Branch,
  tips: Tips,
): Promise<string[]> {
  const valueAt = async (spelt: string): Promise<string> => {
    const place = parsePlace(spelt)
    return readValue((await textAt(branch, tips.ofBranch(branch), place.file)) ?? '', place) ?? 'nothing'
  }
  const names = [...from, ...to]
  if (from.length === 0) return Promise.all(places.map(valueAt))
  // A commit in between may have been a broken one.
  const rendered = await imagesAt(target, tips, isGiven ? names : []).catch(ifRefused([]))
  return rendered.flat().filter((image) => names.some((it) => sameName(it, image)))
}
