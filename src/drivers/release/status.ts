import { Refusal } from '../../base/errors.js'
import { clusterReader } from '../../health/cluster-reader.js'
import { HealthMonitor } from '../../health/monitor.js'
import type { Survey } from '../../health/survey.js'
import { describe, identityOf, keyOf, type Ref } from '../../model/objects.js'
import { isSelected, matchesAny, requireMatches } from '../../model/patterns.js'
import { succeeded, type ResourceReport } from '../../model/report.js'
import type { Task } from '../../target/task.js'
import { followChildren, placementIn } from '../../target/walk.js'
import { stage, type Outcome } from '../../verdict/prove.js'
import { resourcesHealthy } from '../../verdict/resources.js'
import { releaseDeployed, resourcesReadable } from './gates.js'
import { readLive } from './live.js'
import { ReleaseRecord } from './record.js'

export async function status(task: Task): Promise<Outcome> {
  let look = await lookAt(task)
  if (task.goal.level === 'none') return succeeded(`${look.about} is ${look.phase}.`)
  const gates = [
    ...(task.goal.level === 'healthy' ? [resourcesHealthy, resourcesReadable] : []),
    releaseDeployed,
  ]
  return {
    stages: [stage(() => look, gates)],
    say: (state) => `${look.about} is ${state}.`,
    reread: async () => (look = await lookAt(task)),
  }
}

async function lookAt(
  task: Task,
): Promise<{ about: string; phase: string; survey: Survey; resources: ResourceReport[] }> {
  const { goal, cluster } = task
  const { release } = await ReleaseRecord.read(task)
  if (!release) throw new Refusal('it does not exist. Check "release" and "namespace".')
  const about = `${describe(task.target)} (version ${release.version})`
  requireMatches(goal.resources, release.objects)
  const entries = release.objects.filter((entry) => !entry.hook && isSelected(goal.resources, entry))
  const wanted = entries.filter(({ isDeparted }) => !isDeparted).map(identityOf)

  const live = await readLive(cluster, wanted)
  const monitor = new HealthMonitor(task, clusterReader(cluster))
  const isJudged = (ref: Ref): boolean => live.has(keyOf(ref)) || matchesAny(goal.ignoreResources, ref)
  for (const ref of wanted.filter(isJudged)) monitor.track(ref, live.get(keyOf(ref)))
  void followChildren(
    task,
    placementIn(cluster),
    wanted.filter((ref) => live.has(keyOf(ref))),
    {},
  )
  const survey = await monitor.survey()
  task.noteDeployed(survey)
  const resources = entries.map((entry): ResourceReport => {
    const row = {
      ...identityOf(entry),
      action: entry.action ?? 'unknown',
      wave: entry.wave,
      message: entry.error,
    }
    if (entry.isDeparted) return { ...row, message: 'no longer in the manifests' }
    // A Job that has finished may delete itself.
    return isJudged(entry) || entry.kind === 'Job'
      ? survey.fill(row)
      : { ...row, health: 'missing', message: row.message ?? 'it does not exist' }
  })
  task.publish({ resources, releaseVersion: release.version, url: survey.url })

  return { about, phase: release.phase, survey, resources }
}
