import { compact, uniq } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import type { Branch } from '../../clients/git/repository.js'
import type { Tips } from '../../edit/tips.js'
import { readValue, restore } from '../../edit/yaml-edit.js'
import { describe } from '../../model/objects.js'
import { parsePlace, spellPlace, type Place } from '../../model/places.js'
import { ONLY_FOR, revertOf, revertSpares } from '../../model/reverts.js'
import { short } from '../../model/revisions.js'
import type { GitSources } from '../../target/git-sources.js'
import { commitOn, textAt, type Draft } from './draft.js'
import { changesIn, revertMessage, TRAILER, type Change, type Wording } from './message.js'
import { about, type CommitPlan } from './plan.js'
import type { WrittenTarget } from './written-target.js'

/** A commit of a deploy, with what it did for all of its targets. */
export interface Deploy {
  branch: Branch
  commit: string
  /** This run's own commit, where a merge has brought it in, perhaps with a later run's values. */
  proposed?: string
  changes: Change[]
}

/** One value that a deploy set. */
interface Value {
  place: Place
  earlierText: string
  earlier?: string
  written?: string
  now?: string
}

export interface Undoing {
  target: GitSources
  deploy: Deploy
}

export function changesFor({ ref, scope }: GitSources, changes: readonly Change[]): Change[] {
  return changes.filter((it) => it.target === describe(ref) && it.scope === scope)
}

/** The commits that put the old values back. A value that has been changed since is refused. */
export async function planRevert(
  undoings: readonly Undoing[],
  wording: Wording,
  tips: Tips,
): Promise<CommitPlan> {
  const targets = uniq(undoings.map(({ target }) => target))
  await Promise.all(targets.flatMap(({ homes }) => homes.map((git) => tips.of(git))))
  const branches = uniq(undoings.map(({ deploy }) => deploy.branch))
  const drafts = branches.map((branch) =>
    draftFor(
      branch,
      undoings.filter(({ deploy }) => deploy.branch === branch),
      wording,
      tips.ofBranch(branch),
    ),
  )
  const wantedImages = targets.map((target) => ({
    target,
    images: uniq(
      undoings.flatMap(({ deploy }) => changesFor(target, deploy.changes)).flatMap(({ from }) => from),
    ),
  }))
  const reverted = undoings.map(({ deploy }) => deploy.commit)
  return { tips, drafts: compact(await Promise.all(drafts)), wantedImages, reverted }
}

async function draftFor(
  branch: Branch,
  undoings: readonly Undoing[],
  wording: Wording,
  tip: string,
): Promise<Draft | undefined> {
  const values = (await Promise.all(undoings.map((it) => about(it.target, valuesToRestore(it, tip))))).flat()
  // Last first, so that keys which were added together also go together.
  const rewrites = values.toReversed().map(({ place, earlierText }) => ({
    file: place.file,
    apply: (text: string) => restore(text, earlierText, place),
  }))
  const changes = undoings
    .flatMap(({ target, deploy }) => changesFor(target, deploy.changes))
    .map((it) => ({ ...it, from: it.to, to: it.from, base: tip }))
  const deploys = [...new Map(undoings.map(({ deploy }) => [deploy.commit, deploy])).values()]
  const message = revertMessage(
    changes,
    deploys.map(({ commit }) => commit),
    await onlyFor(deploys, values, tip),
    wording,
  )
  const made = await commitOn(branch, tip, rewrites, message)
  return made && { ...made, branch, message, rewrites, changes }
}

async function valuesOf(
  { branch, commit, proposed = commit }: Deploy,
  changes: readonly Change[],
  tip: string,
): Promise<Value[]> {
  const values = changes.flatMap(({ places, base }) =>
    places.map(parsePlace).map(async (place): Promise<Value> => {
      const texts = await Promise.all([base, proposed, tip].map((at) => textAt(branch, at, place.file)))
      const [earlier, written, now] = texts.map((text) => readValue(text, place))
      return { place, earlierText: texts[0] ?? '', earlier, written, now }
    }),
  )
  return Promise.all(values)
}

const isBack = ({ now, earlier }: Value): boolean => now === earlier

async function valuesToRestore({ target, deploy }: Undoing, tip: string): Promise<Value[]> {
  const values = (await valuesOf(deploy, changesFor(target, deploy.changes), tip)).filter((it) => !isBack(it))
  const moved = values.find(({ now, written }) => now !== written)
  if (!moved) return values
  throw new Refusal(
    `${spellPlace(moved.place)} has been changed since ${short(deploy.commit)}, to ${moved.now ?? 'nothing'}, so it was left alone.`,
    'blocked',
  )
}

/** While some targets keep the commit, the message names all that no longer do. */
async function onlyFor(
  deploys: readonly Deploy[],
  restored: readonly Value[],
  tip: string,
): Promise<string[]> {
  const places = new Set(restored.map(({ place }) => spellPlace(place)))
  const fates = deploys.flatMap((deploy) =>
    deploy.changes.map(async (change) => {
      // Another target's file may be gone by now.
      const values = await valuesOf(deploy, [change], tip).catch((error: unknown) => {
        if (error instanceof Refusal) return []
        throw error
      })
      const isUndone = values.some((it) => places.has(spellPlace(it.place))) || values.every(isBack)
      return { isUndone, line: `${ONLY_FOR}: ${change.target}` }
    }),
  )
  const all = await Promise.all(fates)
  return all.every(({ isUndone }) => isUndone)
    ? []
    : all.flatMap(({ isUndone, line }) => (isUndone ? line : []))
}

/** The newest deploy for the target that is still in force. As a deploy does, it turns to the children only for lack of one. */
export async function lastDeploy(target: WrittenTarget, tips: Tips): Promise<Undoing[]> {
  const found = (await lastAmong(target.own, tips)) ?? (await lastAmong(await target.ofChildren(), tips))
  if (found) return found
  throw new Refusal('no commit that "write-back" made for it is still in force, so there is none to undo.')
}

async function lastAmong(targets: readonly GitSources[], tips: Tips): Promise<Undoing[] | undefined> {
  const homes = await Promise.all(targets.flatMap(({ homes }) => homes.map((git) => tips.of(git))))
  const branches = uniq(compact(homes.map(({ branch }) => branch)))
  const found = (await Promise.all(branches.map((it) => lastOn(it, targets, tips.ofBranch(it))))).filter(
    (it) => it.length > 0,
  )
  if (found.length > 1)
    throw new Refusal(
      '"write-back" has made commits for it on several branches. Revert the one that is meant in Git.',
    )
  return found[0]
}

async function lastOn(branch: Branch, targets: readonly GitSources[], tip: string): Promise<Undoing[]> {
  const { history } = branch.repository
  const reverts = await history.mentioning('This reverts', tip)
  for (const { commit, message } of await history.mentioning(TRAILER, tip)) {
    const deploy = { branch, commit, changes: changesIn(message) }
    const standing: Undoing[] = []
    for (const target of targets) {
      const own = changesFor(target, deploy.changes)
      if (own.length === 0) continue
      const isReverted = revertOf(
        commit,
        reverts.filter((it) => !revertSpares(it.message, describe(target.ref))),
      )
      if (!isReverted && !(await valuesOf(deploy, own, tip)).every(isBack)) standing.push({ target, deploy })
    }
    if (standing.length > 0) return standing
  }
  return []
}
