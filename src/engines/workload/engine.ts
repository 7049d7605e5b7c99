import { Refusal } from '../../base/errors.js'
import { HealthMonitor } from '../../health/monitor.js'
import { mayHaveHealth } from '../../health/rules/assess.js'
import type { Survey } from '../../health/survey.js'
import { missing } from '../../kube/missing.js'
import { describe, identityOf } from '../../model/objects.js'
import { succeeded, type Verdict } from '../../model/report.js'
import type { Task } from '../task.js'

/** `wait` and `status` of a plain workload, whatever deployed it. */
export async function workloadEngine(task: Task): Promise<Verdict> {
  const { target, cluster, request } = task
  const object = await cluster.get(target)
  if (!object) throw await missing(cluster, target)
  if (request.wait !== 'healthy' && request.operation === 'wait')
    return succeeded(`${describe(target)} exists.`, 'applied')
  if (!mayHaveHealth(target)) throw new Refusal('this kind has no health to wait for.', 'unknown')

  const monitor = new HealthMonitor(task, cluster)
  monitor.track(target, object)
  const publish = (survey: Survey): Survey => {
    const resources = [survey.fill({ ...identityOf(target), action: 'unchanged' })]
    task.publish({ resources, awaiting: survey.awaiting, url: survey.url })
    return survey
  }
  const fine = (survey: Survey): Verdict => {
    const { health, is } = survey.of(target) ?? {}
    if (health === 'healthy') return succeeded(`${describe(target)} is healthy.`, 'healthy')
    if (is === 'ignored') return succeeded(`${describe(target)} is ignored.`)
    if (request.wait !== 'healthy')
      return succeeded(`${describe(target)} is ${health ?? 'present'}.`, 'applied')
    return {
      result: 'unknown',
      message: `${describe(target)} reports no Ready condition, so its health is not known.`,
      proved: 'applied',
    }
  }

  if (request.operation === 'status') {
    const survey = publish(await monitor.finalSurvey())
    return (request.wait === 'healthy' && survey.unsettled) || fine(survey)
  }
  return task.wakeup.until(async () => {
    const survey = publish(await monitor.survey())
    return survey.failure ?? (survey.awaiting.length === 0 && fine(survey))
  })
}
