import { uniq } from 'es-toolkit/array'
import { joinNames } from '../../base/text.js'
import type { Task } from '../../target/task.js'
import type { Branch } from '../../clients/git/repository.js'
import { isImage, partsOf, sameName } from '../../model/images.js'
import { describe } from '../../model/objects.js'
import { everyTarget, type Verdict } from '../../model/report.js'
import type { Expectation } from '../../model/revisions.js'
import { ENGINES } from '../../run/engines.js'
import { proved, refuted, type Check, type Gate } from '../../verdict/check.js'
import { establish } from '../../verdict/prove.js'
import { imagesAt } from './deploy.js'
import type { WantedImages } from './plan.js'
import { Tips } from './tips.js'

/** A sync of these commits, or of the tips that had the images already, after which the images must be live. */
export async function proveCommits(
  given: Task,
  wantedImages: readonly WantedImages[],
  tips: Tips,
  commits: ReadonlyMap<Branch, string>,
): Promise<Verdict> {
  const at = tips.with(commits)
  const expectations: Expectation[] = []
  for (const git of wantedImages.flatMap(({ target }) => target.homes)) {
    const { commit, branch } = await at.of(git)
    if (branch) expectations.push({ repository: git.url, branch: git.revision, commit })
  }
  const task: Task = {
    ...given,
    expectations,
    publish: (progress) => given.publish(commits.size > 0 ? { ...progress, changed: true } : progress),
  }
  const verdict = await ENGINES.for(task.target)(task)
  if (verdict.result !== 'succeeded' || task.request.wait === 'none') return verdict
  const checks = await Promise.all(
    wantedImages.map(async ({ target }) => (await target.hasCommit?.(task)) ?? []),
  )
  const images = await Promise.all(
    verdict.proved === 'healthy' ? wantedImages.map((wanted) => checkImages(task, wanted)) : [],
  )
  await establish(task, [() => [...checks, ...images].flat()])
  return verdict
}

/** A later commit contains this one even if it sets another image, and an override may have come since the render. */
async function checkImages(task: Task, { target, images }: WantedImages): Promise<Check[]> {
  const label = describe(target.ref)
  const running = everyTarget([task.report()])
    .flatMap((it) => (describe(it) === label ? it.resources : []))
    .flatMap(({ action, images = [] }) => (action === 'pruned' ? [] : images))
  const areAllSeen = images.every((image) => running.some((it) => sameName(it, image)))
  const declared = areAllSeen
    ? []
    : await imagesAt(target, new Tips(task.renderer.tools.git)).catch(() => undefined)
  return imagesLive({ label, images, running: uniq(running), declared: declared?.flat() })
}

interface ImagesSeen {
  label: string
  images: readonly string[]
  running: readonly string[]
  /** What Git renders now, for an image that no workload shows, such as a hook's. Undefined if it cannot be rendered. */
  declared?: readonly string[]
}

export const imagesLive: Gate<ImagesSeen> = ({ label, images, running, declared }) =>
  images.flatMap((image) => {
    const what = `${label} runs ${image}`
    const versions = running.filter((it) => sameName(it, image))
    if (versions.some((it) => isVersion(image, it))) return proved(what)
    if (versions.length === 0 && declared?.some((it) => isImage(image, it))) return []
    if (versions.length === 0 && !declared)
      return refuted(what, `${label} was not rendered, and nothing shows that it runs ${image}.`, {
        result: 'unknown',
      })
    const instead = joinNames(versions.length > 0 ? versions : running) || 'no image'
    return refuted(
      what,
      `${label} runs ${instead} and not ${image}: something else sets that image, or a later commit has.`,
    )
  })

/** An admission webhook may add the digest of a tag. */
function isVersion(wanted: string, seen: string): boolean {
  const [a, b] = [partsOf(wanted), partsOf(seen)]
  return a.digest ? a.digest === b.digest : a.tag === b.tag
}
