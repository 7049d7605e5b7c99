import { compact } from 'es-toolkit/array'
import { once } from 'es-toolkit/function'
import { messageOf, Refusal } from '../../base/errors.js'
import { patched } from '../../base/merge-patch.js'
import { hasStatus } from '../../clients/http/api-error.js'
import { doubtAbout, isEncrypted } from '../../diff/manifest-set.js'
import { declaredPartOf, manifestPatch, withNewNulls } from '../../diff/real-changes.js'
import {
  APPLICATION,
  APPLICATION_SET,
  HELM_RELEASE,
  isKind,
  KUSTOMIZATION,
  RESOURCE_SET,
} from '../../model/kinds.js'
import { fluxApplierOf } from '../../model/marks/flux.js'
import { artifactToCome } from '../../model/generated-artifacts.js'
import { appliersOf } from '../../model/marks/owners.js'
import { describe, keyOf, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import { matchesAny } from '../../model/patterns.js'
import type { Move, Proposal } from '../../model/proposal.js'
import { BrokenSource, Unrenderable } from '../../render/errors.js'
import type { DiffQuery, ProposedChange } from '../../target/change.js'
import { controllerOf } from '../../target/target.js'
import type { DiffCache } from './cache.js'

export interface Setting extends Pick<DiffQuery, 'prunes' | 'isFound'> {
  cache: DiffCache
  proposal: Proposal
}

const BYSTANDERS = new WeakMap<DiffCache, Map<string, ProposedObject>>()
const ANY_TARGET = '*'

/**
 * An object, and what a proposal makes of it. That depends on what applies it, and a target's objects depend on its
 * source and settings, which others apply in turn. So each asks the ones above it.
 */
export class ProposedObject {
  /** Why the target's own object may turn out otherwise than it is taken to. */
  readonly #doubts: string[] = []

  constructor(
    readonly setting: Setting,
    readonly ref: Ref,
    /** Known for a child. Otherwise the object's marks name it. */
    private readonly parent?: ProposedObject,
    /** The targets that wait for this answer. They are taken as they are, or one that manages itself would never end. */
    private readonly askers: readonly string[] = [],
  ) {}

  live(): Promise<KubeObject | undefined> {
    return this.setting.cache.read(this.ref)
  }

  /** What `revision` asks of this target, or of the nearest one above it that reads Git. */
  async moves(repository: string | undefined): Promise<Move[]> {
    const [task, live] = [this.setting.cache.taskFor(this.ref), await this.live()]
    if (task.goal.revisions.length === 0) return []
    const own = (live && (await (await controllerOf(task, live)).moves(repository))) ?? []
    const applier = own.length === 0 ? await this.#applier() : undefined
    if (own.length > 0 || applier) return applier ? applier.moves(repository) : own
    throw new Refusal('"revision" is a commit or a branch, but neither it nor what applies it reads Git.')
  }

  readonly change: () => Promise<ProposedChange> = once(async () => {
    const { ref, parent, setting } = this
    const { cache, ...asked } = setting
    const task = cache.taskFor(ref)
    const [live, proposed] = await Promise.all([this.live(), this.#proposed()])
    const either = proposed ?? live
    const target = either && (await controllerOf(task, either))
    if (!target?.change) throw new Refusal(`${describe(ref)} does not exist.`)
    const changing = target.change({
      ...asked,
      task,
      live,
      proposed,
      isTarget: this.askers.length === 0 && (!parent || isKind(parent.ref, APPLICATION_SET)),
      readLive: (other) => this.#ask(other).live(),
      readProposed: (other) => this.#proposedBeside(other),
      render: (source, cluster, round) =>
        cache.render(
          ref,
          source.kind === 'HelmRelease' ? source : { ...source, proposal: asked.proposal },
          cluster,
          round,
        ),
    })
    const change = await changing.catch((error: unknown) => {
      // A folder that is gone is no fault if the set then drops its Application.
      const [doubt] = this.#doubts
      throw doubt && error instanceof BrokenSource
        ? new Unrenderable(`${doubt} If it stays as it is, ${error.message}`)
        : error
    })
    return { ...change, doubt: change.doubt ?? this.#doubts[0] }
  })

  async #proposed(): Promise<KubeObject | undefined> {
    const live = await this.live()
    const applier = await this.#applier()
    if (!applier) return live
    const proposed = await applier.#afterProposal(this.ref, live)
    const { doubt } = await applier.change()
    if (doubt) this.#doubts.push(`it comes from ${describe(applier.ref)}, which has no sure diff: ${doubt}`)
    return proposed
  }

  readonly #applier: () => Promise<ProposedObject | undefined> = once(async () => {
    const live = await this.live()
    if (this.parent || !live) return this.parent
    const task = this.setting.cache.taskFor(this.ref)
    // A chart may make it too. Only its operator can render a ResourceSet.
    const appliers = compact([...appliersOf(live), fluxApplierOf(live, HELM_RELEASE)])
    for (const ref of appliers.filter((it) => !isKind(it, RESOURCE_SET))) {
      if (this.askers.includes(keyOf(ref)) || matchesAny(task.goal.ignoreResources, ref)) continue
      const applier = this.#ask(ref)
      const exists = await applier.live().catch((error: unknown) => {
        if (!hasStatus(error, 403)) throw error
        task.noteUnchecked(
          `What ${describe(ref)} may change in the targets that it configures: it cannot be read.`,
        )
      })
      if (exists) return applier
    }
    return undefined
  })

  /** What this target would leave of an object. */
  async #afterProposal(ref: Ref, live: KubeObject | undefined): Promise<KubeObject | undefined> {
    const { before, after, listed, rules, isTouched } = await this.change().catch((error: unknown) => {
      throw new Unrenderable(
        `${describe(ref)} comes from ${describe(this.ref)}, which has no diff (${messageOf(error)}). To go on without it, add it to "ignore-resources".`,
      )
    })
    const [manifest, object] = [before.get(keyOf(ref)), after.get(keyOf(ref))]
    if (!object) {
      // If the deployed source does not render, only the controller's list tells what leaves it.
      const leaving = manifest || (isTouched && listed.has(keyOf(ref))) ? (live ?? manifest) : undefined
      const kept = leaving && rules.whyKept(leaving)
      return !leaving || (kept && !kept.isUnsure) ? live : undefined
    }
    if (doubtAbout(object)) throw new Unrenderable(`${describe(ref)} may change: ${doubtAbout(object)}.`)
    if (!live) return object
    if (rules.whyUntouched(object, live)) return live
    const isBehind = listed.get(keyOf(ref))?.state !== 'synced' && !isEncrypted(object)
    const applied = isBehind ? declaredPartOf(live, [manifest, object]) : manifest
    const next = patched(live, manifestPatch(applied ?? {}, object))
    return (isKind(this.ref, KUSTOMIZATION) ? withNewNulls(next, manifest, object) : next) as KubeObject
  }

  /** A source or a setting of this target. A new one has no marks, so it is sought where it is likely to be declared. */
  async #proposedBeside(ref: Ref): Promise<KubeObject | undefined> {
    const other = this.#ask(ref)
    if (await other.live()) return other.#proposed()
    for (let above = await this.#applier(); above; above = await above.#applier()) {
      const found =
        (await above.#afterProposal(ref, undefined)) ??
        artifactToCome(ref, (await above.change()).after.values())
      if (found) return found
    }
    if (this.askers.length > 0) return undefined
    const applier = await this.#applier()
    const siblings = [...((await applier?.change())?.after.values() ?? [])]
      .map(refOf)
      .filter((it) => isKind(it, KUSTOMIZATION) || isKind(it, APPLICATION))
    const targets = [...this.setting.cache.targets.values()].filter((it) => !isKind(it, HELM_RELEASE))
    const others = [
      ...siblings.map((it) => this.#bystander(it, applier)),
      ...targets.map((it) => this.#bystander(it)),
    ]
    const search = others.map((it) => it.#afterProposal(ref, undefined).catch(() => undefined))
    return compact(await Promise.all(search))[0]
  }

  /** Many targets may lack the same optional setting, so they share the ones that they search. Those search no further. */
  #bystander(ref: Ref, parent?: ProposedObject): ProposedObject {
    const { cache, proposal } = this.setting
    const known = BYSTANDERS.get(cache) ?? new Map<string, ProposedObject>()
    const key = JSON.stringify([keyOf(ref), proposal])
    const bystander = known.get(key) ?? new ProposedObject(this.setting, ref, parent, [ANY_TARGET])
    BYSTANDERS.set(cache, known.set(key, bystander))
    return bystander
  }

  #ask(ref: Ref): ProposedObject {
    return new ProposedObject(this.setting, ref, undefined, [...this.askers, keyOf(this.ref)])
  }
}
