import { isDeepStrictEqual } from 'node:util'
import { messageOf } from '../../base/errors.js'
import { Tips } from '../../edit/tips.js'
import { isKind, KUSTOMIZATION } from '../../model/kinds.js'
import { isTrue, refOf } from '../../model/objects.js'
import { isCommit } from '../../model/revisions.js'
import type { ControllerTarget } from '../../target/target.js'
import type { Task } from '../../target/task.js'
import { targetsBelow } from '../../target/walk.js'
import { expectationFor } from '../../verdict/revision.js'
import { chartTemplateOf, isSuspended, type FluxObject } from './objects.js'
import { commitIn, wantedRevision } from './revisions.js'
import { settingRefsOf } from './settings.js'
import { fluxTarget } from './target.js'

/**
 * For `only-changed`: the live commit of a Kustomization, if it and all below it render the same at the wanted one.
 * Undefined in any doubt, and where Flux has the wanted commit already, since that may have been a change.
 */
export async function unchangedSince(task: Task, object: FluxObject): Promise<string | undefined> {
  if (!isKind(refOf(object), KUSTOMIZATION)) return undefined
  try {
    const root = fluxTarget(task, object)
    const tips = new Tips(task.renderer.tools.git)
    const all = [root, ...(await targetsBelow(task, root, 'child'))]
    const answers = await Promise.all(all.map((it) => isUnchanged(task, it, tips, it === root)))
    const isWhole = all.length > (await root.edges()).filter(({ role }) => role === 'child').length
    return answers.every(Boolean) && (isWhole || !task.goal.recursive)
      ? commitIn(object.status?.lastAppliedRevision)
      : undefined
  } catch (error) {
    task.signal.throwIfAborted()
    task.log(`it is not skipped, since this run cannot tell whether it has changed: ${messageOf(error)}`)
    return undefined
  }
}

async function isUnchanged(
  task: Task,
  target: ControllerTarget,
  tips: Tips,
  isRoot: boolean,
): Promise<boolean> {
  const object = target.object as FluxObject
  const isAtRest = object.status?.observedGeneration === object.metadata.generation && !isSuspended(object)
  // Settings are no files, and another Kustomization may have changed them with this very commit.
  if (!isAtRest || settingRefsOf(object).length > 0) return false
  if (!isKind(target.address, KUSTOMIZATION)) {
    const from = object.spec.chartRef ?? chartTemplateOf(object)?.sourceRef
    return from?.kind === 'HelmRepository' || from?.kind === 'OCIRepository'
  }
  const { lastAppliedRevision, lastAttemptedRevision } = object.status ?? {}
  const live = commitIn(lastAppliedRevision)
  const { homes: [git, another] = [], parts = [] } = (await target.gitSources()) ?? {}
  if (!live || !git || another || lastAttemptedRevision !== lastAppliedRevision || !isTrue(object, 'Ready'))
    return false
  const { commit: tip, branch } = await tips.of(git)
  const named = isRoot ? wantedRevision(task) : undefined
  const wanted = named ?? expectationFor(task.goal.commits, git.url, git.revision)?.commit ?? tip
  if (!branch || !isCommit(wanted)) return false
  // Flux goes to the tip whatever the step names, so that has to be the same too.
  const commits = [live, (await tips.of({ ...git, revision: wanted })).commit, tip]
  if (commits[1] === live) return false
  const [before, ...after] = await Promise.all(
    commits.map((commit) => Promise.all(parts.map((part) => part.render(tips.with([[branch, commit]]))))),
  )
  return after.every((it) => isDeepStrictEqual(it, before))
}
