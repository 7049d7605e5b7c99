import { compact, groupBy, uniq, uniqBy } from 'es-toolkit/array'
import { ifRefused, messageOf, Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import type { Branch } from '../../clients/git/repository.js'
import { refuseManaged } from '../../edit/managed.js'
import type { Tips } from '../../edit/tips.js'
import { restoreAll } from '../../edit/yaml-edit.js'
import { isImage, sameName } from '../../model/images.js'
import { describe } from '../../model/objects.js'
import { spellPlace, type Place } from '../../model/places.js'
import { ONLY_FOR } from '../../model/reverts.js'
import { short } from '../../model/revisions.js'
import { imagesAt, type GitSources } from '../../target/git-sources.js'
import type { Task } from '../../target/task.js'
import { changesFor, isBack, valuesOf, type Deploy, type Undoing, type Value } from './deploys.js'
import { draftOn, reworded, type Draft, type Rewrite } from './draft.js'
import { revertMessage, type Change, type Wording } from './message.js'
import { about, type CommitPlan } from './plan.js'
import { sideEffectsOf, type Asked } from './reach.js'
import { Readers } from './readers.js'

export interface RevertOrder extends Wording {
  undoings: readonly Undoing[]
  /** Targets that the deploy did not touch, and that stay as they are. */
  spared?: readonly GitSources[]
  /** Those of `write-to`, which is consent to all that moves with them. */
  places?: readonly Place[]
}

/** The commits that put the old values back and change nothing else. A value that has been changed since is refused. */
export async function planRevert(task: Task, order: RevertOrder, tips: Tips): Promise<CommitPlan> {
  const { undoings, spared = [], places = [] } = order
  const targets = uniq([...undoings.map(({ target }) => target), ...spared])
  const undoneIn = (target: GitSources): Change[] =>
    undoings.flatMap((it) => (it.target === target ? changesFor(target, it.deploy.changes) : []))
  const readers = await Readers.find(task, targets, tips)
  const branches = uniq(undoings.map(({ deploy }) => deploy.branch))
  const reverts = compact(
    await Promise.all(branches.map((branch) => draftFor(branch, order, tips.ofBranch(branch)))),
  )
  const drafts = reverts.map(({ draft }) => draft)

  const after = tips.with(drafts.map(({ branch, commit }) => [branch, commit]))
  const asked =
    drafts.length > 0 ? targets.map((it) => about(it, checkRender(task, it, undoneIn(it), after))) : []
  const sideEffects = await sideEffectsOf(task, drafts, await Promise.all(asked), readers, tips)
  const given = places.map(spellPlace)
  const unconsented = uniq(targets.flatMap(undoneIn).flatMap((it) => (it.isGiven ? [] : it.places))).filter(
    (it) => !given.includes(it),
  )
  if (sideEffects.length > 0 && unconsented.length > 0)
    throw new Refusal(
      `To put ${joinNames(unconsented)} back would reach further than was asked, so nothing was pushed. ${sideEffects.join('. ')}. Roll back with what moves among the "targets", with the image in "rollback-to", or with that place in "write-to".`,
      'blocked',
    )
  if (sideEffects.length > 0)
    task.warn(`More moves back with the place in "write-to". ${sideEffects.join('. ')}.`)
  return {
    tips,
    readers,
    drafts: await Promise.all(reverts.map(({ draft, word }) => reworded(draft, word(sideEffects)))),
    wantedImages: targets.map((target) => ({
      target,
      images: uniq(undoneIn(target).flatMap(({ from }) => from)),
    })),
    reverted: undoings.map(({ deploy }) => deploy.commit),
  }
}

/** A way back must not depend on a renderer, and it writes only bytes that Git has had. */
async function checkRender(
  task: Task,
  target: GitSources,
  undone: readonly Change[],
  after: Tips,
): Promise<Asked> {
  const [from, to] = [undone.flatMap((it) => it.from), undone.flatMap((it) => it.to)]
  const rendered = await imagesAt(target, after, from).catch((error: unknown) => {
    if (!(error instanceof Refusal)) throw error
    task.warn(`${describe(target.ref)} was not rendered before the push: ${messageOf(error)}`)
  })
  if (!rendered) return { target }
  const lacking = from.find((image) => !rendered.flat().some((it) => isImage(image, it)))
  if (lacking)
    throw new Refusal(
      `with the old value back it would not render ${lacking}, so nothing was pushed. Name an image in "rollback-to".`,
      'blocked',
    )
  const isAsked = (before: string, now: string): boolean =>
    to.some((it) => sameName(it, before)) && from.some((it) => isImage(it, now))
  return { target, isAsked }
}

async function draftFor(
  branch: Branch,
  order: RevertOrder,
  tip: string,
): Promise<{ draft: Draft; word: (sideEffects: readonly string[]) => string } | undefined> {
  const undoings = order.undoings.filter(({ deploy }) => deploy.branch === branch)
  const deploys = uniqBy(
    undoings.map(({ deploy }) => deploy),
    ({ commit }) => commit,
  )
  const rewrites: Rewrite[] = []
  const trailers: string[] = []
  for (const deploy of deploys) {
    const own = undoings.filter((it) => it.deploy.commit === deploy.commit)
    const values = (await Promise.all(own.map((it) => about(it.target, valuesToRestore(it, tip))))).flat()
    rewrites.push(...Object.values(groupBy(values, ({ place }) => place.file)).flatMap(rewriteOf))
    const which = deploys.length > 1 ? ` (${short(deploy.commit)})` : ''
    trailers.push(...(await onlyFor(deploy, values, tip)).map((target) => `${ONLY_FOR}: ${target}${which}`))
  }
  const changes = undoings
    .flatMap(({ target, deploy }) => changesFor(target, deploy.changes))
    .map((it) => ({ ...it, from: it.to, to: it.from, base: tip }))
  const reverted = deploys.map(({ commit }) => commit)
  const word = (sideEffects: readonly string[]): string =>
    revertMessage(order, changes, sideEffects, { reverted, trailers })
  const draft = await draftOn(branch, tip, { rewrites, changes, message: word([]) })
  return draft && { draft, word }
}

/** For the values of one file. A file that the deploy made goes again, unless more has been put in it. */
function rewriteOf(values: readonly Value[]): Rewrite[] {
  return values.slice(0, 1).map(({ place: { file }, earlierText }) => ({
    file,
    apply(text = '') {
      const restored = restoreAll(
        text,
        earlierText ?? '',
        values.map(({ place }) => place),
      )
      return earlierText === undefined && !restored.trim() ? undefined : restored
    },
  }))
}

async function valuesToRestore({ target, deploy }: Undoing, tip: string): Promise<Value[]> {
  const values = (await valuesOf(deploy, changesFor(target, deploy.changes), tip)).filter((it) => !isBack(it))
  const moved = values.find(({ now, written }) => now !== written)
  if (moved)
    throw new Refusal(
      `${spellPlace(moved.place)} has been changed since ${short(deploy.commit)}, to ${moved.now ?? 'nothing'}, so it was left alone.`,
      'blocked',
    )
  for (const { textNow = '', place } of values) refuseManaged(textNow, place)
  return values
}

/** While some targets keep the commit, the message names all that no longer do. */
async function onlyFor(deploy: Deploy, restored: readonly Value[], tip: string): Promise<string[]> {
  const places = new Set(restored.map(({ place }) => spellPlace(place)))
  const isUndone = async (change: Change): Promise<boolean> => {
    // Another target's file may be unreadable by now.
    const values = await valuesOf(deploy, [change], tip).catch(ifRefused<Value[]>([]))
    return values.some((it) => places.has(spellPlace(it.place))) || values.every(isBack)
  }
  const undone = await Promise.all(deploy.changes.map(isUndone))
  return undone.every(Boolean)
    ? []
    : deploy.changes.filter((_, index) => undone[index]).map(({ target }) => target)
}
