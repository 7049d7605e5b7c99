import { compact, uniq } from 'es-toolkit/array'
import { memoize } from 'es-toolkit/function'
import { Refusal } from '../../base/errors.js'
import type { Branch } from '../../clients/git/repository.js'
import type { Tips } from '../../edit/tips.js'
import { readValue } from '../../edit/yaml-edit.js'
import { describe } from '../../model/objects.js'
import { parsePlace, type Place } from '../../model/places.js'
import { revertOf, revertSpares } from '../../model/reverts.js'
import { idOfTarget, type GitSources } from '../../target/git-sources.js'
import { textAt } from './draft.js'
import { changesIn, runUrlsIn, TRAILER, type Change } from './message.js'
import type { WrittenTarget } from './written-target.js'

// The deploys in a branch's history, as their trailers tell them.

/** A commit of a deploy, with what it did for all of its targets. */
export interface Deploy {
  branch: Branch
  commit: string
  /** This run's own commit, where a merge has brought it in, perhaps with a later run's values. */
  proposed?: string
  /** Of the run that made it. */
  runUrl?: string
  changes: Change[]
}

export interface Undoing {
  target: GitSources
  deploy: Deploy
}

/** One value that a deploy set. */
export interface Value {
  place: Place
  /** Undefined if the deploy made the file. */
  earlierText?: string
  textNow?: string
  earlier?: string
  written?: string
  now?: string
}

export function changesFor(sources: GitSources, changes: readonly Change[]): Change[] {
  const [label, id] = [describe(sources.ref), idOfTarget(sources)]
  return changes.filter(
    (it) => it.target === label && it.scope === sources.scope && (it.targetId ?? id) === id,
  )
}

export async function valuesOf(
  { branch, commit, proposed = commit }: Deploy,
  changes: readonly Change[],
  tip: string,
): Promise<Value[]> {
  const values = changes.flatMap(({ places, base }) => {
    const textsOf = memoize((file: string) =>
      Promise.all([base, proposed, tip].map((at) => textAt(branch, at, file))),
    )
    return places.map(parsePlace).map(async (place): Promise<Value> => {
      const texts = await textsOf(place.file)
      const [earlier, written, now] = texts.map((text = '') => readValue(text, place))
      return { place, earlierText: texts[0], textNow: texts[2], earlier, written, now }
    })
  })
  return Promise.all(values)
}

export const isBack = ({ now, earlier }: Value): boolean => now === earlier

/** The newest deploy for the target that is still in force. Empty if there is none. */
export function lastDeploy(target: WrittenTarget, tips: Tips): Promise<Undoing[]> {
  return search(target, tips, lastOn)
}

/** What one commit, or the merge of a pull request, deployed to the target. */
export function deployIn(commit: string, target: WrittenTarget, tips: Tips): Promise<Undoing[]> {
  return search(target, tips, async (branch, sources, tip) => {
    const logged = await branch.repository.history.broughtBy(commit, tip)
    const deploys = logged.map((it) => ({ branch, commit: it.commit, changes: changesIn(it.message) }))
    return sources.flatMap((it) => {
      const deploy = deploys.find(({ changes }) => changesFor(it, changes).length > 0)
      return deploy ? { target: it, deploy } : []
    })
  })
}

/** As a deploy does, it turns to the children only for lack of a commit for the target itself. */
async function search(target: WrittenTarget, tips: Tips, on: typeof lastOn): Promise<Undoing[]> {
  const among = async (sources: readonly GitSources[]): Promise<Undoing[] | undefined> => {
    const homes = await Promise.all(sources.flatMap(({ homes }) => homes.map((git) => tips.of(git))))
    const branches = uniq(compact(homes.map(({ branch }) => branch)))
    const found = (await Promise.all(branches.map((it) => on(it, sources, tips.ofBranch(it))))).filter(
      (it) => it.length > 0,
    )
    if (found.length > 1)
      throw new Refusal(
        '"write-back" has made commits for it on several branches. Name the one to undo in "rollback-to".',
      )
    return found[0]
  }
  return (await among(target.own)) ?? (await among(await target.ofChildren())) ?? []
}

async function lastOn(branch: Branch, targets: readonly GitSources[], tip: string): Promise<Undoing[]> {
  const { history } = branch.repository
  const reverts = await history.mentioning('This reverts', tip)
  for (const { commit, message } of await history.mentioning(TRAILER, tip)) {
    const deploy = { branch, commit, changes: changesIn(message), runUrl: runUrlsIn(message).at(-1) }
    const standing: Undoing[] = []
    for (const target of targets) {
      const own = changesFor(target, deploy.changes)
      if (own.length === 0) continue
      const isReverted = revertOf(
        commit,
        reverts.filter((it) => !revertSpares(it.message, commit, describe(target.ref))),
      )
      if (!isReverted && !(await valuesOf(deploy, own, tip)).every(isBack)) standing.push({ target, deploy })
    }
    if (standing.length > 0) return standing
  }
  return []
}
