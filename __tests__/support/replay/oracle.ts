// Judges a green by the cluster's true history alone. It must import nothing from src/.
import parseDuration from 'parse-duration'
import picomatch from 'picomatch'
import { objectionsToAbort, objectionsToCanary } from './canary-oracle.js'

const WORKLOADS = ['Deployment', 'StatefulSet', 'DaemonSet', 'Job']
const RECOVERY_MS = 5_000
const SOAK_MS = 10_000
const runsAgain = ({ status }) => status?.containerStatuses?.some((it) => it.ready && it.restartCount > 0)
const isTrue = ({ status }, type) =>
  status?.conditions?.some((it) => it.type === type && it.status === 'True')
const nameOf = ({ kind, namespace, name, metadata = { namespace, name } }) =>
  `${kind}/${metadata.namespace}/${metadata.name}`

/** For each kind that deploys others: what it has deployed, whether it is at rest, and what it holds. */
const DEPLOYERS = {
  Application: {
    deployed: ({ status }) => [
      status?.history?.at(-1)?.id,
      status?.sync?.revisions ?? status?.sync?.revision,
    ],
    isSettled: ({ status }) => !['Running', 'Terminating'].includes(status?.operationState?.phase),
    holds: ({ status }) => (status?.resources ?? []).filter((it) => !it.requiresPruning && !it.hook),
  },
  ApplicationSet: {
    holds: ({ metadata }, all) => all.filter((it) => it.metadata.ownerReferences?.[0].uid === metadata.uid),
  },
  Kustomization: {
    deployed: ({ status }) => status?.lastAppliedRevision,
    isSettled: (it) => isTrue(it, 'Ready') && it.status.observedGeneration === it.metadata.generation,
    holds: inventoryOf,
  },
  HelmRelease: {
    deployed: ({ status }) => status?.history?.[0].version,
    isSettled: (it) => isTrue(it, 'Ready') && it.status.observedGeneration === it.metadata.generation,
    holds: inventoryOf,
  },
  ConfigMap: {
    holds: ({ data }) => JSON.parse(data?.objects ?? '[]').filter((it) => !it.isDeparted && !it.hook),
  },
}

function inventoryOf({ status }) {
  return (status?.inventory?.entries ?? []).map(({ id }) => {
    const [namespace, name, , kind] = id.split('_')
    return { kind, namespace, name }
  })
}

function isRolledOut(workload) {
  const { kind, metadata, spec, status = {} } = workload
  if (kind === 'Job') return isTrue(workload, 'Complete') || isTrue(workload, 'SuccessCriteriaMet')
  const heldBack = spec.updateStrategy?.rollingUpdate?.partition ?? 0
  const updated = Math.min(spec.replicas, (status.updatedReplicas ?? 0) + heldBack)
  const counts =
    kind === 'DaemonSet'
      ? [status.desiredNumberScheduled, status.updatedNumberScheduled, status.numberAvailable]
      : [spec.replicas, status.replicas, updated, status.availableReplicas]
  return (
    status.observedGeneration === metadata.generation && new Set(counts.map((count) => count ?? 0)).size === 1
  )
}

/**
 * Why a green is false, or nothing. The recording shows where the step's deploy was going to end. By the time of the
 * green, each deployer must have come to rest there, and each workload must have rolled out the spec that it ends with.
 */
export function objectionsTo(report, recording, step, player, log = '') {
  const { released: seen, stillForMs } = player
  const { setting, result } = recording.steps[step]
  const recorded = finalState(recording, step)
  // A recording that stops between two crashes goes on to show a container that has recovered.
  const latest = new Map(seen.map((it) => [nameOf(it), it]))
  // So does one whose pauses have kept the container up for as long as the manual asks.
  const hasStayedUp = (pod) =>
    player.ageOf(pod, Date.parse(pod.status.containerStatuses[0].state.running?.startedAt)) >= SOAK_MS
  const hasRecovered = [...recorded.keys()]
    .map((it) => latest.get(it) ?? {})
    .some((it) => runsAgain(it) && (stillForMs > RECOVERY_MS || hasStayedUp(it)))
  // A slow client may first look when the crashing pods have been scaled away, which the manual names as a limit.
  const isScaledAway =
    !log.includes('exits with') && [...recorded.values()].some((it) => it.spec?.replicas === 0)
  if (result !== 'succeeded' && failsOnlyLater(recording, setting.inputs, player)) return []
  if (result !== 'succeeded' && !hasRecovered && !isScaledAway) return [`the real run's result was ${result}`]
  // Where the real run was red, the recording may end with an undo, which is no part of the deploy.
  const isUndone = result !== 'succeeded' && setting.inputs['rollback-on-failure']
  const final = isUndone ? new Map([...latest].filter(([, it]) => it.metadata)) : recorded
  const hasBeen = (object, holds) => seen.some((it) => it.metadata.uid === object.metadata.uid && holds(it))

  const objections = (object, proved, path) => {
    const name = nameOf(object)
    const ofCanary = objectionsToCanary(object, proved, { final: [...final.values()], hasBeen, isRolledOut })
    if (ofCanary) return ofCanary
    if (WORKLOADS.includes(object.kind)) {
      const isThere = (it) => it.metadata.generation === object.metadata.generation
      if (hasBeen(object, (it) => isThere(it) && (proved === 'applied' || isRolledOut(it)))) return []
      return [`${name} was not yet ${proved} at generation ${object.metadata.generation}`]
    }
    const { deployed, isSettled, holds } = DEPLOYERS[object.kind] ?? {}
    const isThere = (it) => String(deployed(it)) === String(deployed(object)) && isSettled(it)
    if (deployed && proved === 'healthy' && !hasBeen(object, isThere))
      return [`${name} had not come to rest at ${deployed(object)}`]
    return (holds?.(object, [...final.values()]) ?? [])
      .map((ref) => final.get(nameOf(ref)))
      .filter((it) => it && !path.includes(it) && counts(it, setting.inputs, proved))
      .flatMap((it) => objections(it, proved, [...path, it]))
  }
  const ofTargets = report.targets.flatMap((target) => {
    const record = { ...target, kind: 'ConfigMap', name: `gitops-sync-${target.name}` }
    const object = final.get(nameOf(target.kind === 'Release' ? record : target))
    return object && target.proved !== 'nothing' ? objections(object, target.proved, [object]) : []
  })
  const ofAbort = setting.inputs.operation === 'abort' ? objectionsToAbort([...latest.values()]) : []
  return [...ofTargets, ...ofAbort, ...objectionsToCommit(report, setting.inputs, seen, final)]
}

/** A deploy by commit must also have left its commits in Git, and have had each image that it was asked for rolled out. */
function objectionsToCommit({ targets }, inputs, seen, final) {
  if (!inputs['write-back']) return []
  const tips = seen.flatMap(({ refs = {} }) => Object.values(refs))
  const commits = targets.flatMap(({ commits = [] }) => commits.flatMap(({ commit }) => commit ?? []))
  // Admission may add a digest to the tag.
  const isOrPins = (running, image) => running === image || running.startsWith(`${image}@`)
  const has = (image, it) =>
    WORKLOADS.includes(it.kind)
      ? it.spec.template.spec.containers.some((container) => isOrPins(container.image, image)) &&
        isRolledOut(it)
      : it.apiVersion.includes('.example.com/') && Object.values(it.spec).includes(image)
  const runs = (image) => (it) =>
    it.metadata.generation === final.get(nameOf(it))?.metadata.generation && has(image, it)

  const isProved = targets.some(({ proved }) => proved === 'healthy')
  const named = (inputs.images ?? inputs['rollback-to'] ?? '')
    .split(/[\s,]+/)
    .map((it) => it.split('=').at(-1))
  // A bare name or a commit has no version to look for.
  const images = isProved ? named.filter((it) => it.includes(':')) : []
  return [
    ...commits.filter((it) => !tips.includes(it)).map((it) => `${it} was never the tip of a branch`),
    ...images.filter((it) => !seen.some(runs(it))).map((it) => `no workload had rolled out ${it}`),
  ]
}

/** A cluster that is slowed down keeps a container up for longer than its soak. No verdict can know the future. */
function failsOnlyLater({ timeline }, { soak }, { released: seen, ageOf }) {
  const isUp = ({ status }) => status?.containerStatuses?.every((it) => it.ready && it.restartCount === 0)
  const isKill = (it) => it?.kind === 'Event' && /failed liveness probe/.test(it.message)
  const isToBeKilled = timeline.some(({ object }) => isKill(object)) && !seen.some(isKill)
  const pods = new Map(seen.filter(({ kind }) => kind === 'Pod').map((it) => [it.metadata.uid, it]))
  return [...pods.values()].filter(isUp).some((pod) => {
    const isSame = (it) => it?.metadata.uid === pod.metadata.uid
    const versions = timeline.map(({ object }) => object).filter(isSame)
    const goesDown = versions
      .slice(versions.findIndex(isUp))
      .some((it) => !isUp(it) && !it.metadata.deletionTimestamp)
    // The kubelet dates a start before it reports it.
    const startedAt = Date.parse(pod.status.containerStatuses[0].state.running?.startedAt)
    const upForMs = ageOf(seen.filter(isSame).find(isUp), startedAt)
    return (goesDown || isToBeKilled) && upForMs >= (parseDuration(`${soak}`) ?? SOAK_MS)
  })
}

/** What the manual lets a verdict leave out. */
function counts({ kind, metadata: { name, annotations = {} }, spec }, inputs, proved) {
  const isNamedBy = (input) => picomatch.isMatch(`${kind}/${name}`, input.split(/[\s,]+/))
  if (inputs['ignore-resources'] && isNamedBy(inputs['ignore-resources'])) return false
  if (inputs.resources && !isNamedBy(inputs.resources)) return false
  if (annotations['argocd.argoproj.io/ignore-healthcheck']) return false
  if (annotations['kustomize.toolkit.fluxcd.io/ssa'] === 'IfNotPresent') return false
  if ([...WORKLOADS, 'Rollout', 'Canary'].includes(kind)) return true
  const isSuspended = spec?.suspend || annotations['argocd.argoproj.io/skip-reconcile']
  return proved !== 'applied' && inputs.recursive !== false && !isSuspended
}

function finalState({ timeline }, step) {
  const state = new Map()
  for (const entry of timeline) {
    if (entry.step === step && entry.mark === 'end') break
    if (entry.isGone) state.delete(nameOf(entry.object))
    else if (entry.object) state.set(nameOf(entry.object), entry.object)
  }
  return state
}
