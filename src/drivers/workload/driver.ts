import { Refusal } from '../../base/errors.js'
import { missing } from '../../clients/kube/missing.js'
import { clusterReader } from '../../health/cluster-reader.js'
import { HealthMonitor } from '../../health/monitor.js'
import { mayHaveHealth } from '../../health/rules/assess.js'
import type { Finding, Survey } from '../../health/survey.js'
import { awaitsHealth } from '../../model/goal.js'
import { describe, identityOf, type Ref } from '../../model/objects.js'
import { unsupported, type Driver } from '../../target/target.js'
import type { Task } from '../../target/task.js'
import { addressIn } from '../../target/walk.js'
import { proved, unprovable, type Check, type Gate } from '../../verdict/check.js'
import { exempt, stage, unproved, type Outcome } from '../../verdict/prove.js'
import { resourcesHealthy } from '../../verdict/resources.js'

interface Seen {
  target: Ref
  survey: Survey
}

export const WORKLOAD_DRIVER: Driver = {
  work: (intent) =>
    ['wait', 'status', 'promote'].includes(intent.is) ? { start: judge } : unsupported(intent),
  missing: ({ cluster, target }) => missing(cluster, target),

  async read({ cluster, target }) {
    if (!(await cluster.get(target))) return undefined
    return {
      address: addressIn(cluster, target),
      resources: [target],
      reader: clusterReader(cluster),
      edges: () => Promise.resolve([]),
      // It has no source that this run knows of.
      declaredImages: () => Promise.resolve(undefined),
      needs: () => Promise.resolve(),
    }
  },

  async needsToReach(task, needs) {
    const [{ ClusterNeeds }, uses] = await Promise.all([
      import('../../target/needs.js'),
      import('../../target/uses.js'),
    ])
    const here = new ClusterNeeds(needs, task)
    await task.cluster.resource(task.target)
    await here.toFollow([uses.WORKLOADS], task.target)
    await here.toDiagnose(task.target)
    await here.toSeeCanaries(task.target)
  },
}

/** `wait` and `status` of a plain workload, whatever deployed it. */
async function judge(task: Task): Promise<Outcome> {
  const { target, cluster, goal, settings } = task
  const label = describe(target)
  const object = await cluster.get(target)
  if (!object) throw await missing(cluster, target)
  const exists = (): Check[] => [proved('it exists', { proves: ['applied'] })]
  if (!awaitsHealth(goal) && settings.role === 'await')
    return { ...unproved(`${label} exists.`), stages: [exists] }
  if (!mayHaveHealth(target) && !task.userRules(target))
    throw new Refusal('this kind has no health to wait for.', 'unknown')

  const monitor = new HealthMonitor(task, clusterReader(cluster))
  monitor.track(target, object)
  let finding: Finding | undefined
  const observe = async (): Promise<Seen> => {
    const survey = await monitor.survey()
    finding = survey.of(target)
    task.noteDeployed(survey)
    task.publish({
      resources: [survey.fill({ ...identityOf(target), action: 'unchanged' })],
      url: survey.url,
    })
    return { target, survey }
  }
  await observe()
  if (finding?.is === 'ignored') return exempt(`${label} is ignored.`)
  const health = stage(observe, awaitsHealth(goal) ? [resourcesHealthy, hasHealth] : [])
  return {
    stages: [exists, health],
    say: (state) => `${label} is ${state === 'paused' ? state : (finding?.health ?? 'present')}.`,
    reread: () => monitor.reread(),
  }
}

const hasHealth: Gate<Seen> = ({ target, survey }) => {
  const { is, health } = survey.of(target) ?? {}
  if (is !== 'unreadable' && (health || is !== 'fine'))
    return [proved('its health is known', { proves: ['healthy'], isUnlisted: true })]
  const why = `${describe(target)} is not judged, since its status says nothing that is known here.`
  return [unprovable('its health is known', why, '"health-rules" can say when it is healthy.')]
}
