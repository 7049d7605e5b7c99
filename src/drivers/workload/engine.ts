import { Refusal } from '../../base/errors.js'
import { clusterReader } from '../../health/cluster-reader.js'
import { HealthMonitor } from '../../health/monitor.js'
import { mayHaveHealth } from '../../health/rules/assess.js'
import type { Finding, Survey } from '../../health/survey.js'
import { missing } from '../../clients/kube/missing.js'
import { describe, identityOf, type Ref } from '../../model/objects.js'
import { succeeded, type Verdict } from '../../model/report.js'
import { proved, unprovable, type Check, type Gate } from '../../verdict/check.js'
import { prove, stage } from '../../verdict/prove.js'
import { resourcesHealthy } from '../../verdict/resources.js'
import type { Task } from '../../target/task.js'

interface Seen {
  target: Ref
  survey: Survey
}

/** `wait` and `status` of a plain workload, whatever deployed it. */
export async function workloadEngine(task: Task): Promise<Verdict> {
  const { target, cluster, request } = task
  const label = describe(target)
  const object = await cluster.get(target)
  if (!object) throw await missing(cluster, target)
  const exists = (): Check[] => [proved('it exists', { showsApplied: true })]
  if (request.wait !== 'healthy' && request.operation === 'wait')
    return prove(task, [exists], () => `${label} exists.`)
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
  if (finding?.is === 'ignored') return succeeded(`${label} is ignored.`)
  const health = stage(observe, request.wait === 'healthy' ? [resourcesHealthy, hasHealth] : [])
  return prove(task, [exists, health], () => `${label} is ${finding?.health ?? 'present'}.`)
}

const hasHealth: Gate<Seen> = ({ target, survey }) => {
  const { is, health } = survey.of(target) ?? {}
  if (is !== 'unreadable' && (health || is !== 'fine')) return []
  const why = `${describe(target)} is not judged, since its status says nothing that is known here.`
  return [unprovable('its health is known', why, '"health-rules" can say when it is healthy.')]
}
