import { Refusal } from '../../base/errors.js'
import { clusterReader } from '../../health/cluster-reader.js'
import { HealthMonitor } from '../../health/monitor.js'
import { describe, identityOf, keyOf, type Ref } from '../../model/objects.js'
import { isSelected, matchesAny, requireMatches } from '../../model/patterns.js'
import { succeeded, type ResourceReport, type Verdict } from '../../model/report.js'
import { prove, stage } from '../../verdict/prove.js'
import { resourcesHealthy } from '../../verdict/resources.js'
import { followChildren } from '../../target/children.js'
import type { Task } from '../../target/task.js'
import { applyRelease } from './apply.js'
import { deleteRelease } from './delete.js'
import { releaseDeployed } from './gates.js'
import { readLive } from './live.js'
import { ReleaseRecord } from './record.js'

export function releaseEngine(task: Task): Promise<Verdict> {
  if (task.request.operation === 'delete') return deleteRelease(task)
  return task.request.operation === 'status' ? status(task) : applyRelease(task)
}

async function status(task: Task): Promise<Verdict> {
  const { request, cluster } = task
  const { release } = await ReleaseRecord.read(task)
  if (!release) throw new Refusal('it does not exist. Check "release" and "namespace".')
  const about = `${describe(task.target)} (version ${release.version})`
  requireMatches(request.resources, release.objects)
  const entries = release.objects.filter((entry) => !entry.hook && isSelected(request.resources, entry))
  const wanted = entries.filter(({ isDeparted }) => !isDeparted).map(identityOf)

  const live = await readLive(cluster, wanted)
  const monitor = new HealthMonitor(task, clusterReader(cluster))
  const isJudged = (ref: Ref): boolean => live.has(keyOf(ref)) || matchesAny(request.ignoreResources, ref)
  for (const ref of wanted.filter(isJudged)) monitor.track(ref, live.get(keyOf(ref)))
  void followChildren(
    task,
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

  if (request.wait === 'none') return succeeded(`${about} is ${release.phase}.`)
  const gates = [...(request.wait === 'healthy' ? [resourcesHealthy] : []), releaseDeployed]
  const seen = { survey, resources, phase: release.phase }
  return prove(task, [stage(() => seen, gates)], (state) => `${about} is ${state}.`)
}
