import parseDuration from 'parse-duration'
import { conditionOf, describe, refOf, versionOf, type KubeObject } from '../../model/objects.js'
import type { Reach } from '../../target/task.js'
import { newestRelease, type FluxObject } from './objects.js'
import type { WatchedObject } from './watched-object.js'

// A change to a setting moves neither the revision nor the generation, so only its time tells which pass has it.
// Kubernetes cuts times down to whole seconds.
const SECOND_MS = 1_000

/** Whether the pass that is running began before the settings changed. */
export function isWorkingOnOlder(object: FluxObject, settings: readonly KubeObject[]): boolean {
  const { status, reason, lastTransitionTime } = conditionOf(object, 'Reconciling') ?? {}
  return (
    status === 'True' &&
    reason === 'Progressing' &&
    settings.some((setting) => lastWriteTo(setting) > timeOf(lastTransitionTime))
  )
}

/** False only if a finished pass of the Kustomization certainly began after the settings last changed. */
export function mayHaveMissed(kustomization: FluxObject, settings: readonly KubeObject[]): boolean {
  const began = startOfLastPass(kustomization) ?? 0
  return settings.some((setting) => lastWriteTo(setting) + SECOND_MS > began)
}

/** Names a setting that certainly changed after the last finished pass began. */
export async function missedSetting(
  task: Reach,
  { feed }: WatchedObject,
  object: FluxObject,
  settings: readonly KubeObject[],
): Promise<string | undefined> {
  const changedAfter = (time: number): KubeObject | undefined =>
    settings.find((setting) => lastWriteTo(setting) >= time + SECOND_MS)
  const readySince = timeOf(conditionOf(object, 'Ready')?.lastTransitionTime)
  let missed = changedAfter(startOfLastPass(object) ?? readySince)
  if (missed && object.kind === 'HelmRelease') {
    // A pass that finds nothing to release leaves no trace but its writes to the status.
    const whole = await task.cluster.get<FluxObject>(feed.ref)
    // A newer version's last write may be the start of a pass, so that version is judged first.
    const isNewer = whole && versionOf(whole) > versionOf(object)
    if (isNewer) feed.accept(whole)
    const passedAt = whole && !isNewer ? lastWriteTo(whole, 'status') : 0
    if (passedAt > readySince + SECOND_MS) missed = changedAfter(passedAt)
  }
  return missed && describe(refOf(missed))
}

/** Kustomizations have a history since Flux 2.7. */
function startOfLastPass(object: FluxObject): number | undefined {
  if (object.kind === 'HelmRelease') return timeOf(newestRelease(object)?.lastDeployed)
  const [pass] = object.status?.history ?? []
  return pass && timeOf(pass.lastReconciled) - (parseDuration(pass.lastReconciledDuration) ?? 0)
}

function lastWriteTo({ metadata }: KubeObject, subresource?: string): number {
  const writes = metadata.managedFields?.filter((entry) => entry.subresource === subresource) ?? []
  return Math.max(0, ...writes.map(({ time }) => timeOf(time)))
}

function timeOf(timestamp = ''): number {
  return Date.parse(timestamp)
}
