import { pick } from 'es-toolkit/object'
import { patchBetween } from '../../base/merge-patch.js'
import { tolerate } from '../../clients/http/api-error.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import { LAST_APPLIED } from '../../model/fields.js'
import { annotationOf, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import type { Task } from '../../target/task.js'
import { withoutInherited, type Handover } from './field-owners.js'
import type { Item } from './items.js'
import { foreignOwnerOf } from './ownership.js'

type Scalable = KubeObject<{ replicas?: number } | undefined>
type Scaler = KubeObject<{ scaleTargetRef?: { kind?: string; name?: string } } | undefined>

/** Decides, for each item, which fields change hands before it is applied. */
export class Handovers {
  readonly #scalers = new Map<string, Promise<Scaler[] | undefined>>()
  readonly #declared: Scaler[]

  constructor(
    private readonly task: Task,
    declared: readonly Item[],
  ) {
    this.#declared = declared.map(({ object }) => object as Scaler).filter(({ spec }) => spec?.scaleTargetRef)
  }

  async of({ ref, object }: Item, live: KubeObject | undefined): Promise<Handover | undefined> {
    if (!live) return undefined
    const isTaken = foreignOwnerOf(this.task.target, live, object)
    const inherits = isTaken ? 'all' : annotationOf(live, LAST_APPLIED) ? 'client-side' : undefined
    const isUncounted = (object as Scalable).spec?.replicas === undefined && (replicasOf(live) ?? 0) > 1
    const leavesReplicas = isUncounted && (await this.#isAutoscaled(ref))
    return inherits || leavesReplicas ? { inherits, leavesReplicas } : undefined
  }

  /** Where that cannot be seen, too many pods do less harm than too few. */
  async #isAutoscaled({ kind, namespace, name }: Ref): Promise<boolean> {
    // KEDA's ScaledObject may leave out the kind.
    const scales = ({ metadata, spec }: Scaler): boolean =>
      metadata.namespace === namespace &&
      spec?.scaleTargetRef?.name === name &&
      (spec.scaleTargetRef.kind ?? 'Deployment') === kind &&
      !('updatePolicy' in spec)
    if (this.#declared.some(scales)) return true
    const scope = { group: 'autoscaling', kind: 'HorizontalPodAutoscaler', namespace }
    const listed = this.#scalers.get(namespace) ?? this.task.cluster.list<Scaler>(scope).catch(tolerate(403))
    this.#scalers.set(namespace, listed)
    return (await listed)?.some(scales) ?? true
  }
}

function replicasOf(object: KubeObject): number | undefined {
  return (object as Scalable).spec?.replicas
}

/** What applying the object after its handover would leave, without a write. */
export async function dryApply(
  cluster: Cluster,
  { object, live, handover = {} }: { object: KubeObject; live?: KubeObject; handover?: Handover },
  validate: boolean,
): Promise<KubeObject> {
  const counted =
    live && handover.leavesReplicas
      ? { ...object, spec: { ...(object.spec as object), replicas: replicasOf(live) } }
      : object
  const applied = await cluster.apply(counted, { dryRun: true, validate })
  const stripped = withoutInherited(applied, handover)
  if (!live || !stripped) return applied
  // The server fills in again the defaults among what was stripped.
  const [before, after] = [live, stripped].map((it) => ({
    ...it,
    status: undefined,
    metadata: pick(it.metadata, ['labels', 'annotations', 'finalizers']),
  }))
  return cluster.patch(refOf(applied), patchBetween(before, after) as object, { dryRun: true })
}
