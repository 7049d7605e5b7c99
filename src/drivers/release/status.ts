import { Refusal } from '../../base/errors.js'
import { clusterReader } from '../../health/cluster-reader.js'
import { HealthMonitor } from '../../health/monitor.js'
import type { Survey } from '../../health/survey.js'
import { awaitsHealth } from '../../model/goal.js'
import { describe, identityOf, keyOf, type Ref } from '../../model/objects.js'
import { isSelected, matchesAny, requireMatches } from '../../model/patterns.js'
import { succeeded, type ResourceReport } from '../../model/report.js'
import type { Task } from '../../target/task.js'
import { followChildren, placementIn } from '../../target/walk.js'
import { stage, type Outcome } from '../../verdict/prove.js'
import { resourcesHealthy } from '../../verdict/resources.js'
import { releaseDeployed, resourcesReadable } from './gates.js'
import { readLive } from './live.js'
import { ReleaseRecord, type Entry, type Release } from './record.js'

/** Judges a release as it is, and where the step may wait, until it is healthy. */
export async function status(task: Task): Promise<Outcome> {
  let look = await lookAt(task)
  await look.observe()
  if (task.goal.level === 'none') return succeeded(`${look.about} is ${look.phase}.`)
  const gates = [...(awaitsHealth(task.goal) ? [resourcesHealthy, resourcesReadable] : []), releaseDeployed]
  return {
    stages: [stage(() => look.observe(), gates)],
    say: (state) => `${look.about} is ${state}.`,
    reread: async () => (look = await lookAt(task)),
  }
}

interface Look {
  about: string
  phase: string
  observe(): Promise<{ phase: string; survey: Survey; resources: ResourceReport[] }>
}

async function lookAt(task: Task): Promise<Look> {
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
  const rowOf = (entry: Entry, survey: Survey): ResourceReport => {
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
  }
  const phase = task.settings.role === 'await' && lacksOnlyHealth(release) ? 'deployed' : release.phase
  const observe: Look['observe'] = async () => {
    const survey = await monitor.survey()
    task.noteDeployed(survey)
    const resources = entries.map((entry) => rowOf(entry, survey))
    task.publish({ resources, releaseVersion: release.version, url: survey.url })
    return { phase, survey, resources }
  }
  return { about, phase, observe }
}

/** An apply that ended at a Rollout's pause is recorded as failed, though it may have left nothing to apply or run. */
function lacksOnlyHealth({ phase, objects }: Release): boolean {
  const isDone = ({ hook, action, isDeparted }: Entry): boolean =>
    hook
      ? !['Sync', 'PostSync'].includes(hook)
      : Boolean(isDeparted ?? (action && !['skipped', 'failed'].includes(action)))
  return phase === 'failed' && objects.every(isDone)
}
