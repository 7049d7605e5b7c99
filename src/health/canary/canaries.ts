import { tolerate } from '../../clients/http/api-error.js'
import { CANARY, isKind, ROLLOUT } from '../../model/kinds.js'
import { keyOf, refOf, type Kind, type KubeObject, type Ref } from '../../model/objects.js'
import { Lookups } from '../diagnosis/lookups.js'
import type { PodWatch } from '../diagnosis/pod-watch.js'
import type { ResourceReader, Watcher } from '../resource-reader.js'
import type { Workload } from '../rules/workloads.js'
import {
  isCanaryController,
  mayBeUnderCanary,
  workloadOf,
  type BlindSpot,
  type CanaryView,
  type CanaryWatch,
} from './canary.js'
import { Feeds } from './feeds.js'
import { FlaggerWatch } from './flagger-watch.js'
import { primaryOf } from './primary.js'
import { RolloutWatch } from './rollout-watch.js'

const KINDS = [CANARY, ROLLOUT]

export const isCanaryKind = (kind: Kind): boolean => KINDS.some((it) => isKind(kind, it))

/** The Canaries and Rollouts of a namespace, and the kinds that the step may not list. */
interface Search {
  found: KubeObject[]
  denied: Kind[]
}

/** Finds the Canary or Rollout through which a workload is judged, whichever target deploys that. */
export class Canaries {
  readonly #feeds: Feeds
  readonly #watches = new Map<string, CanaryWatch>()
  readonly #searches: Lookups<Search>
  readonly #primaries: Lookups<KubeObject | undefined>
  #round = 0

  constructor(
    private readonly task: Watcher,
    private readonly reader: ResourceReader,
    private readonly pods: PodWatch,
  ) {
    this.#feeds = new Feeds(task, reader)
    this.#searches = new Lookups(task.wakeup)
    this.#primaries = new Lookups(task.wakeup)
  }

  /** For after a write, which nothing that was read before can speak for. */
  forget(): void {
    this.#round++
  }

  reread(): Promise<void> {
    return this.#feeds.rereadAll()
  }

  /** `own` are the target's own Canaries and Rollouts, which may be newer than any search. */
  look(
    object: KubeObject,
    own: readonly KubeObject[],
  ): { view?: CanaryView; blindSpot?: BlindSpot } | 'unread' | 'searching' {
    const ref = refOf(object)
    if (object.metadata.deletionTimestamp) return {}
    if (isCanaryKind(ref)) return this.#through(object)
    if (!mayBeUnderCanary(ref)) return {}
    const isItsCanary = (it: KubeObject): boolean => keyOf(workloadOf(it) ?? refOf(it)) === keyOf(ref)
    const known = own.find(isItsCanary)
    if (known) return this.#through(known)

    const sign = signOn(object as Workload)
    const search = this.#searches.get(ref.namespace, () => this.#search(ref))?.answer
    if (!search) return 'searching'
    const found = search.found.find(isItsCanary)
    if (found) return this.#through(found)
    if (search.denied.length === 0 && !this.reader.widen) return {}

    // Whoever may read the workload may usually read a primary, which names its Canary as its owner.
    const read = (): Promise<KubeObject | undefined> => this.reader.get(primaryOf(ref)).catch(tolerate(403))
    const primary = search.denied.includes(CANARY)
      ? this.#primaries.get(keyOf(ref), read)
      : { answer: undefined }
    if (!primary) return 'unread'
    const isOwned = primary.answer?.metadata.ownerReferences?.some(({ kind }) => kind === CANARY.kind)
    return { blindSpot: blindSpotOf(ref, search.denied, isOwned ? 'scaled by a canary' : sign) }
  }

  #through(controller: KubeObject): { view?: CanaryView; blindSpot?: BlindSpot } | 'unread' {
    const { task, reader, pods } = this
    const [ref, workload] = [refOf(controller), workloadOf(controller)]
    const isFlagger = isKind(ref, CANARY)
    if (isFlagger && !(workload && mayBeUnderCanary(workload))) {
      const why =
        "a Canary's status names no revision, and only one of a Deployment or DaemonSet has a known primary"
      return {
        blindSpot: { why, needs: 'a rule in "health-rules", or "ignore-resources"', weight: 'unknown' },
      }
    }
    const key = [ref, workload ?? ref].map(keyOf).join()
    const watch =
      this.#watches.get(key) ??
      (isFlagger && workload
        ? new FlaggerWatch(task, reader, this.#feeds, pods, { canary: ref, workload })
        : new RolloutWatch(task, reader, this.#feeds, ref))
    this.#watches.set(key, watch)
    const view = watch.look(this.#round)
    if (view === 'unread') return view
    return { view, blindSpot: this.#feeds.isDenied(ref) ? unreadableCanary(ref) : view?.blindSpot }
  }

  async #search({ namespace }: Ref): Promise<Search> {
    await this.reader.widen?.(namespace, KINDS)
    const lists = await Promise.all(KINDS.map((kind) => this.reader.search({ ...kind, namespace })))
    return { found: lists.flatMap((it) => it ?? []), denied: KINDS.filter((_, index) => !lists[index]) }
  }
}

export function unreadableCanary({ kind, name, namespace }: Ref): BlindSpot {
  const why = `${kind} ${name} decides whether this revision is promoted, and could not be read`
  return { why, needs: `"get" on that ${kind} and on the workloads in ${namespace}`, weight: 'unknown' }
}

type Sign = 'scaled by a canary' | 'at zero'

/** A workload bears no mark of its canary, but one that is under a canary rests without pods. */
function signOn({ metadata, spec }: Workload): Sign | undefined {
  const isScaled =
    metadata.managedFields?.some(({ manager }) => isCanaryController(manager)) ||
    spec?.template?.spec?.nodeSelector?.['flagger.app/scale-to-zero']
  return isScaled ? 'scaled by a canary' : spec?.replicas === 0 ? 'at zero' : undefined
}

/** Nothing is denied to a reader that sees only some targets: it finds nothing in the others. */
function blindSpotOf({ namespace }: Ref, denied: Kind[], sign: Sign | undefined): BlindSpot {
  const plurals = denied.map((kind) => (kind === CANARY ? 'canaries.flagger.app' : 'rollouts.argoproj.io'))
  const needs =
    denied.length > 0
      ? `"list" on ${plurals.join(' and ')} in ${namespace}`
      : 'a kubeconfig, or "applications, get" on the Application that holds it'
  if (sign === 'scaled by a canary')
    return { why: 'it is under a Canary or Rollout that the step cannot see', needs, weight: 'unknown' }
  const why = `${sign ? 'it has no replicas, and ' : ''}the step could not look everywhere for a Canary or Rollout of it`
  return { why, needs, weight: sign ? 'warning' : 'note' }
}
