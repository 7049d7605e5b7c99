// The oracle's part for Flagger and Argo Rollouts. It must import nothing from src/.
import { isEqual } from 'es-toolkit/predicate'

const imagesOf = ({ spec }) => spec.template.spec.containers.map(({ image }) => image)

/** Undefined for an object that is no canary and has none. `final` is the cluster as the recorded step left it. */
export function objectionsToCanary(object, proved, history) {
  const beside = history.final.filter(({ metadata }) => metadata.namespace === object.metadata.namespace)
  const find = (kind, name) => beside.find((it) => it.kind === kind && it.metadata.name === name)
  const workloadOf = ({ spec: { targetRef, workloadRef: ref = targetRef } }) =>
    ref && find(ref.kind, ref.name)
  const controller = beside.find(
    (it) => ['Canary', 'Rollout'].includes(it.kind) && (it === object || workloadOf(it) === object),
  )
  if (!controller) return undefined
  const workload = workloadOf(controller) ?? controller
  const name = `${controller.kind}/${controller.metadata.name}`
  if (
    !history.hasBeen(workload, ({ spec }) =>
      isEqual(spec.template?.spec.containers, workload.spec.template?.spec.containers),
    )
  )
    return [`${name} did not have its template yet`]
  if (proved === 'applied') return []
  const holds =
    controller.kind === 'Rollout'
      ? hasArrived(controller, proved, history)
      : isPromoted(workload, find, history)
  return holds ? [] : [`${name} was not yet ${proved === 'paused' ? 'at its pause' : 'promoted'}`]
}

function hasArrived(rollout, proved, { hasBeen }) {
  const place = ({ status = {} }) => [
    status.currentPodHash,
    status.currentStepIndex,
    status.workloadObservedGeneration,
  ]
  const isThere = ({ status }) =>
    status.phase === 'Healthy'
      ? status.stableRS === status.currentPodHash
      : proved === 'paused' && status.pauseConditions?.length > 0 && !status.abort
  return hasBeen(
    rollout,
    (it) =>
      isEqual(place(it), place(rollout)) &&
      it.status.observedGeneration === String(rollout.metadata.generation) &&
      isThere(it),
  )
}

/** Each promotion gives the primary a new `flagger-id`, also that of a ConfigMap or a Secret alone. */
function isPromoted(workload, find, { hasBeen, isRolledOut }) {
  const primary = find(workload.kind, `${workload.metadata.name}-primary`)
  return (
    primary &&
    isEqual(imagesOf(primary), imagesOf(workload)) &&
    hasBeen(primary, (it) => isEqual(it.spec.template, primary.spec.template) && isRolledOut(it))
  )
}

/** `now` is the cluster at the moment of the green. */
export function objectionsToAbort(now) {
  const setOf = ({ metadata }, hash) =>
    now.find((it) => it.kind === 'ReplicaSet' && it.metadata.name === `${metadata.name}-${hash}`)
  const serves = (rollout) => {
    const { spec, status } = rollout
    const stable = setOf(rollout, status.stableRS)
    const isOut = spec.strategy.blueGreen
      ? status.blueGreen.activeSelector === status.stableRS
      : !setOf(rollout, status.currentPodHash)?.spec.replicas
    return status.abortedAt && isOut && stable.status.availableReplicas >= spec.replicas
  }
  return now
    .filter((it) => it.kind === 'Rollout' && !serves(it))
    .map(({ metadata }) => `the stable version of Rollout/${metadata.name} did not serve yet`)
}
