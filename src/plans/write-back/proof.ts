import { uniq } from 'es-toolkit/array'
import type { Branch } from '../../clients/git/repository.js'
import { Tips } from '../../edit/tips.js'
import { awaitsHealth } from '../../model/goal.js'
import { isImage } from '../../model/images.js'
import { describe } from '../../model/objects.js'
import { everyTarget } from '../../model/report.js'
import type { IntentTo } from '../../model/request.js'
import type { Expectation } from '../../model/revisions.js'
import { workFor } from '../../run/drivers.js'
import { imagesAt } from '../../target/git-sources.js'
import type { Task } from '../../target/task.js'
import type { Check } from '../../verdict/check.js'
import { imagesLive } from '../../verdict/images.js'
import type { Outcome } from '../../verdict/prove.js'
import type { WantedImages } from './plan.js'

/** A sync of these commits, or of the tips that had the images already, after which the images must be live. */
export async function syncCommits(
  given: Task,
  intent: IntentTo<'sync'>,
  wantedImages: readonly WantedImages[],
  tips: Tips,
  commits: ReadonlyMap<Branch, string>,
): Promise<Outcome> {
  const at = tips.with(commits)
  const expected: Expectation[] = []
  for (const git of wantedImages.flatMap(({ target }) => target.homes)) {
    const { commit, branch } = await at.of(git)
    if (branch) expected.push({ repository: git.url, branch: git.revision, commit })
  }
  const task: Task = {
    ...given,
    goal: { ...given.goal, commits: expected },
    publish: (progress) => given.publish(commits.size > 0 ? { ...progress, changed: true } : progress),
  }
  // Only the proof shows that the images run, also where an earlier run has committed them.
  const onlyChanged = intent.onlyChanged && wantedImages.every(({ images }) => images.length === 0)
  const outcome = await workFor({ ...intent, onlyChanged }).start(task)
  if (!('stages' in outcome) || task.goal.level === 'none') return outcome
  const areHealthy = awaitsHealth(task.goal) && !outcome.exemption
  const checksOf = async (wanted: WantedImages): Promise<Check[]> => [
    ...((await wanted.target.hasCommit?.(task)) ?? []),
    ...(areHealthy ? await checkImages(task, wanted) : []),
  ]
  if (outcome.exemption === 'unchanged') return outcome
  return {
    ...outcome,
    // The change is in the workloads, which date it. The controller's own time is that of any later commit.
    appliedAt: () => 0,
    afterChildren: async () => (await Promise.all(wantedImages.map(checksOf))).flat(),
  }
}

/** A later commit contains this one even if it sets another image, and an override may have come since the render. */
async function checkImages(task: Task, { target, images }: WantedImages): Promise<Check[]> {
  const label = describe(target.ref)
  const running = everyTarget([task.report()])
    .flatMap((it) => (describe({ ...it, place: undefined }) === label ? it.resources : []))
    .flatMap(({ action, images = [] }) => (action === 'pruned' ? [] : images))
  const isSettled = (image: string): boolean => running.some((it) => isImage(image, it))
  const declared = images.every(isSettled)
    ? []
    : await imagesAt(target, new Tips(task.renderer.tools.git), images).catch(() => undefined)
  return imagesLive({ label, images, running: uniq(running), declared: declared?.flat() })
}
