import { uniq } from 'es-toolkit/array'
import { joinNames } from '../../base/text.js'
import { HealthMonitor } from '../../health/monitor.js'
import { isAborted, isPromoted, replicaSetOf, type Rollout } from '../../health/rules/rollout.js'
import type { Workload } from '../../health/rules/workloads.js'
import type { Finding } from '../../health/survey.js'
import { describe, identityOf, refOf } from '../../model/objects.js'
import type { ResourceReport } from '../../model/report.js'
import type { Task } from '../../target/task.js'
import { pending, proved, refuted, unprovable, type Check } from '../../verdict/check.js'
import type { Provable } from '../../verdict/prove.js'
import { resourcesHealthy } from '../../verdict/resources.js'
import type { Found } from './find.js'
import { Followed } from './followed.js'

/** A version that the controller has yet to see is about to get under way. */
export function isUnderWay({ rollout, isObserved }: Found): boolean {
  return !isObserved || !isPromoted(rollout)
}

/** Gives whether it did. */
async function abort(followed: Followed): Promise<boolean> {
  // The controller clears an abort when it first sees a version.
  await followed.untilObserved()
  return followed.steer('abort', (now) => !now.status?.abort && !isPromoted(now))
}

/** Aborts those that are under way, each through `once`, and leaves the stable version of all to be proved. */
export async function abortAll(
  task: Task,
  found: readonly Found[],
  once: (found: Found, write: () => Promise<boolean>) => Promise<boolean>,
): Promise<Provable> {
  for (const { rollout } of found.filter((it) => !it.isMeant && isUnderWay(it)))
    task.warn(`${describe(refOf(rollout))} is left under way: it has none of the images of "expect-images".`)
  const all = await Promise.all(found.filter(({ isMeant }) => isMeant).map((it) => Followed.open(task, it)))
  const written = await Promise.all(all.map((it) => once(it.found, () => abort(it))))
  task.publish({ changed: written.includes(true) })

  const monitors = all.map(({ reader }) => new HealthMonitor(task, reader))
  const rows: ResourceReport[][] = []
  const look = async (followed: Followed, index: number): Promise<Check[]> => {
    const monitor = monitors[index] as HealthMonitor
    const ref = replicaSetOf(followed.now, 'stableRS')
    monitor.keepOnly([ref])
    monitor.track(ref)
    const survey = await monitor.survey()
    const { now } = followed
    const message = isPromoted(now) ? 'fully promoted' : 'aborted'
    rows[index] = [
      { ...identityOf(followed.ref), action: written[index] ? 'configured' : 'unchanged', message },
      survey.fill({ ...identityOf(ref), action: 'unchanged' }),
    ]
    return [stableServes(followed.found.rollout, now, survey.of(ref)), ...resourcesHealthy({ survey })]
  }
  const stage = async (): Promise<Check[]> => {
    const checks = (await Promise.all(all.map(look))).flat()
    task.publish({ resources: rows.flat() })
    return checks
  }
  return {
    stages: [stage],
    reread: () => Promise.all(monitors.map((it) => it.reread())),
    say() {
      const aborted = all.filter(({ now }) => !isPromoted(now)).map(({ label }) => label)
      const images = joinNames(uniq(rows.flat().flatMap(({ images = [] }) => images)))
      const what = aborted.length > 0 ? `aborted ${joinNames(aborted)}` : 'there was nothing to abort'
      return `${describe(task.target)}: ${what}${images && `, and the stable version serves (${images})`}.`
    },
  }
}

/** `stable` is the finding on the stable ReplicaSet, whose health has a check of its own. */
export function stableServes(found: Rollout, rollout: Rollout, stable: Finding | undefined): Check {
  const { metadata, spec, status } = rollout
  const about = describe(refOf(rollout))
  const what = `the stable version of ${about} serves`
  if (status?.stableRS !== found.status?.stableRS)
    return refuted(what, 'it was fully promoted before the abort could take effect.', { about })
  if (!isPromoted(rollout) && !status?.abort) return refuted(what, 'someone has retried it.', { about })
  if (!stable || stable.is === 'unreadable' || stable.is === 'ignored')
    return {
      ...unprovable(
        what,
        'its stable ReplicaSet could not be judged.',
        `That takes "get" on replicasets in ${metadata.namespace}.`,
      ),
      about,
    }
  const awaited =
    (!isPromoted(rollout) && whatStillServes(rollout)) ||
    (((stable.object as Workload | undefined)?.spec?.replicas ?? 0) < (spec?.replicas ?? 1) &&
      'its stable pods to be scaled up')
  return awaited ? pending(what, `${about} (${awaited})`) : proved(what)
}

/** Behind a router or a preview Service, the new pods are kept for a while, and get no traffic. */
function whatStillServes(rollout: Rollout): string | false {
  const { spec, status } = rollout
  if (!isAborted(rollout)) return 'its controller to abort it'
  if (spec?.strategy?.blueGreen)
    return status?.blueGreen?.activeSelector !== status?.stableRS && 'its active Service to be switched back'
  if (spec?.strategy?.canary?.trafficRouting)
    return (status?.canary?.weights?.canary?.weight ?? 0) > 0 && 'its traffic to be routed back'
  return (status?.updatedReplicas ?? 0) > 0 && 'its new pods to be scaled down'
}
