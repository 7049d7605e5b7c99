import { uniq } from 'es-toolkit/array'
import { joinNames } from '../../base/text.js'
import type { Task } from '../../engines/task.js'
import type { Branch } from '../../git/repository.js'
import { partsOf, sameName } from '../../model/images.js'
import { describe } from '../../model/objects.js'
import { everyTarget, type TargetReport, type Verdict } from '../../model/report.js'
import type { Expectation } from '../../model/revisions.js'
import { ENGINES } from '../../run/engines.js'
import { proved, refuted, type Check } from '../../verdict/check.js'
import { establish } from '../../verdict/prove.js'
import type { Aim } from './plan.js'
import type { Tips } from './tips.js'

/** A sync of these commits, or of the tips that had the images already, after which the images must be live. */
export async function proveCommits(
  given: Task,
  aims: readonly Aim[],
  tips: Tips,
  commits: ReadonlyMap<Branch, string>,
): Promise<Verdict> {
  const at = tips.with(commits)
  const expectations: Expectation[] = []
  for (const git of aims.flatMap(({ target }) => target.homes)) {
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
  const checks = await Promise.all(aims.map(async ({ target }) => (await target.hasCommit?.(task)) ?? []))
  const images = verdict.proved === 'healthy' ? aims.flatMap((aim) => imagesLive(aim, task.report())) : []
  await establish(task, [() => [...checks.flat(), ...images]])
  return verdict
}

/** A later commit contains this one even if it sets another image, and an override may have come since the render. */
export function imagesLive({ target, images, isRendered }: Aim, report: TargetReport): Check[] {
  const label = describe(target.ref)
  const own = everyTarget([report]).filter((it) => describe(it) === label)
  const rows = own.flatMap(({ resources }) => resources.filter(({ action }) => action !== 'pruned'))
  const running = uniq(rows.flatMap(({ images = [] }) => images))
  return images.flatMap((image) => {
    const what = `${label} runs ${image}`
    const versions = running.filter((it) => sameName(it, image))
    if (versions.some((it) => isVersion(image, it))) return proved(what)
    if (versions.length > 0)
      return refuted(
        what,
        `${label} runs ${joinNames(versions)} and not ${image}: something else sets that image, or a later commit has.`,
      )
    return isRendered
      ? []
      : refuted(what, `${label} was not rendered, and nothing shows that it runs ${image}.`, {
          result: 'unknown',
        })
  })
}

/** An admission webhook may add the digest of a tag. */
function isVersion(wanted: string, seen: string): boolean {
  const [a, b] = [partsOf(wanted), partsOf(seen)]
  return a.digest ? a.digest === b.digest : a.tag === b.tag
}
