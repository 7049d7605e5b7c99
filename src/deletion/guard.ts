import { uniqBy } from 'es-toolkit/array'
import { memoize } from 'es-toolkit/function'
import { Refusal } from '../base/errors.js'
import { count, joinNames } from '../base/text.js'
import { hasStatus, tolerate } from '../clients/http/api-error.js'
import type { Cluster } from '../clients/kube/cluster.js'
import { cascades, CLAIM, DEFINITION, isKind, NAMESPACE, VOLUME } from '../model/kinds.js'
import { describe, keyOfAddress, refOf, type ClusterId, type KubeObject, type Ref } from '../model/objects.js'
import { controllerOf } from '../target/target.js'
import type { Reach } from '../target/task.js'
import { cascadePolicy, doomedBy, mayHoldData, type Cascade, type Doomed } from './cascade.js'
import { contentsOf, dependentsIn, holdersOfData, instancesOf, isClaim, type Contents } from './contents.js'
import {
  takesStorageAlong,
  whyKindStays,
  whyMarked,
  whyProtected,
  type DeletionPolicy,
} from './protection.js'

interface Binding {
  volumeName?: string
  claimRef?: { namespace: string; name: string; uid?: string }
}

/**
 * Judges a deletion by the object, and by what would go with it. It remembers what it has listed, so one guard serves
 * deletions that happen together, and no later ones.
 */
export class Guard {
  readonly contentsOf = memoize((namespace: string): Promise<Contents> => contentsOf(this.cluster, namespace))
  readonly #dependentsIn = memoize(async (namespace: string) => {
    // Hooks go on every apply, which should not have to list every kind.
    const isRoutine = ['tidy', 'cascade'].includes(this.policy.purpose)
    return dependentsIn(
      await (namespace && !isRoutine ? this.contentsOf(namespace) : holdersOfData(this.cluster, namespace)),
    )
  })

  constructor(
    private readonly reach: Reach,
    private readonly policy: DeletionPolicy,
  ) {}

  get cluster(): Cluster {
    return this.reach.cluster
  }

  /** Why the object must stay, if it must. */
  async whyKept(object: KubeObject): Promise<string | undefined> {
    const { policy } = this
    const notOwn = policy.whyNotOwn(object)
    // Nothing can save one that is already going.
    if (notOwn || object.metadata.deletionTimestamp) return notOwn
    return (
      whyProtected(object, policy) ??
      (await this.#whyDeploying(object)) ??
      (await this.#whyBound(object)) ??
      (await (isKind(refOf(object), NAMESPACE) ? this.#whyOccupied(object) : this.#whyOwning(object)))
    )
  }

  /** Why a controller must not be made to remove these, if it must not. */
  async whyNotCascade(cascade: Cascade): Promise<string | undefined> {
    const doomed = await doomedBy(this.reach, cascade)
    const policyIn = memoize((cluster: ClusterId) => cascadePolicy(this.policy, cascade, doomed, cluster))
    const judge = async ({ address, by, live }: Doomed): Promise<string | undefined> => {
      const policy = policyIn(address.cluster)
      const { cluster } = by.target.placement
      try {
        const guard = cluster && new Guard(this.reach.beside(address, cluster), policy)
        if (typeof live === 'object' && guard)
          return await (isKind(address, DEFINITION) ? guard.#whyDefining(live) : guard.whyKept(live))
      } catch (error) {
        if (!hasStatus(error, 403)) throw error
      }
      if (isKind(address, DEFINITION)) return 'its objects cannot be listed'
      const strict = { ...policy, mayLose: this.policy.mayLose }
      return typeof live === 'object' ? whyProtected(live, strict) : whyKindStays(address, strict)
    }
    const holders = uniqBy(
      doomed.filter(({ address }) => mayHoldData(address)),
      ({ address }) => keyOfAddress(address),
    )
    return wouldTake(await Promise.all(holders.map(async (it) => [it.address, await judge(it)] as const)))
  }

  async #whyDeploying(object: KubeObject): Promise<string | undefined> {
    if (!cascades(refOf(object))) return undefined
    return this.whyNotCascade({ target: await controllerOf(this.reach, object), occasion: 'delete' })
  }

  async #whyDefining(definition: KubeObject): Promise<string | undefined> {
    return this.#whyAnyStays(await instancesOf(this.cluster, definition))
  }

  /** A volume outlives its claim, and a claim takes along a volume that is not retained. */
  async #whyBound(object: KubeObject): Promise<string | undefined> {
    const { cluster, policy } = this
    const { volumeName, claimRef } = (object.spec ?? {}) as Binding
    if (isClaim(object) && volumeName) {
      const volume = await cluster.get({ ...VOLUME, namespace: '', name: volumeName }).catch(tolerate(403))
      if (!volume || !takesStorageAlong(volume)) return undefined
      return wouldTake([[refOf(volume), whyMarked(volume, policy.purpose)]])
    }
    if (!isKind(refOf(object), VOLUME) || !claimRef) return undefined
    const ref = { ...CLAIM, namespace: claimRef.namespace, name: claimRef.name }
    const claim = await cluster.get(ref).catch((error) => tolerate(403)(error) ?? null)
    if (claim === null) return `it is bound to ${describe(ref)}, which cannot be read`
    const isGone =
      !claim || (claimRef.uid && claimRef.uid !== claim.metadata.uid) || policy.goesFirst?.(claim)
    return isGone ? undefined : `it is bound to ${describe(ref)}, which stays`
  }

  async #whyOccupied({ metadata }: KubeObject): Promise<string | undefined> {
    const { objects, unseen } = await this.contentsOf(metadata.name)
    const why = this.#whyAnyStays(objects)
    if (why || unseen.length === 0 || this.policy.takesUnseen) return why
    return `what it holds cannot be known, since these cannot be listed: ${joinNames(unseen)}`
  }

  async #whyOwning(owner: KubeObject): Promise<string | undefined> {
    const dependentsOf = await this.#dependentsIn(owner.metadata.namespace ?? '')
    return this.#whyAnyStays(dependentsOf(owner))
  }

  #whyAnyStays(objects: readonly KubeObject[]): string | undefined {
    return wouldTake(objects.map((object) => [refOf(object), this.#whyNotAlong(object)]))
  }

  #whyNotAlong(object: KubeObject): string | undefined {
    const { policy } = this
    const { deletionTimestamp, ownerReferences = [] } = object.metadata
    // A pod's own claim is scratch space, and goes with every rollout.
    if (deletionTimestamp || ownerReferences.some(({ kind }) => kind === 'Pod')) return undefined
    const whyData = whyKindStays(refOf(object), policy)
    // What a controller made has copies of the marks of whoever once owned its owner.
    if (ownerReferences.some(({ controller }) => controller) && !isClaim(object)) return whyData
    if (policy.purpose === 'preview') return policy.whyNotAlong(object)
    return policy.whyNotAlong(object) ?? whyMarked(object, policy.purpose) ?? whyData
  }
}

function wouldTake(reasons: readonly (readonly [Ref, string | undefined])[]): string | undefined {
  const staying = reasons.flatMap(([ref, why]) => (why ? `${describe(ref)} (${why})` : []))
  return staying.length > 0 ? `it would take along ${joinNames(staying.sort(), 3)}` : undefined
}

/** A source that came out empty has more likely failed to render than had everything taken out of it. */
export function refusePruneByEmpty(
  emptySources: readonly string[],
  doomed: readonly Ref[],
  remedy: string,
): void {
  if (emptySources.length === 0 || doomed.length === 0) return
  throw new Refusal(
    `${joinNames(emptySources)} ${emptySources.length === 1 ? 'is' : 'are'} empty, and pruning would remove ` +
      `${count(doomed.length, 'object')}: ${joinNames(doomed.map(describe))}. Nothing was changed. ${remedy}`,
  )
}
