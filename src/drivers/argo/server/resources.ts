import { compact } from 'es-toolkit/array'
import { pick } from 'es-toolkit/object'
import { sleep } from '../../../base/clock.js'
import type { Wakeup } from '../../../base/wakeup.js'
import type { Applications } from '../../../clients/argocd/applications.js'
import type { Query } from '../../../clients/argocd/client.js'
import { ApiError, hasStatus } from '../../../clients/http/api-error.js'
import { backoff } from '../../../clients/http/api.js'
import type { Listener } from '../../../clients/kube/collection.js'
import { isLocalDestination } from '../../../clients/kube/clusters.js'
import type { RolloutAction } from '../../../health/canary/steering.js'
import type { Judgement, RelatedWatch, ResourceReader } from '../../../health/resource-reader.js'
import { runsToCompletion } from '../../../health/rules/assess.js'
import type { Rollout } from '../../../health/rules/rollout.js'
import { isKind } from '../../../model/kinds.js'
import {
  keyOf,
  refOf,
  versionOf,
  type Kind,
  type KubeObject,
  type Ref,
  type Scope,
} from '../../../model/objects.js'
import { bearsOnHealth, type WarningEvent } from '../../../model/pods.js'
import { refTo, resourcesOf, type Application } from '../application.js'
import { actionCall } from './actions.js'
import { RelatedInTree } from './related.js'
import { isDue, TREE_LAG_MS, TreeWatch, type TreeNode } from './tree.js'

type Destination = Application['spec']['destination']

/** Only Argo CD's own cluster is known by both its name and its address. */
function clusterOf(destination: Destination): string | undefined {
  return isLocalDestination(destination) ? '' : (destination.server ?? destination.name)
}

/** Reads what one Application deploys, in whichever cluster that is. A read is live, but absence is the tree's word. */
export class ServerResources implements ResourceReader {
  readonly isRemote = false
  readonly masksSecrets = true
  readonly logPermission = '"logs, get" in Argo CD\'s policy'
  readonly #tree: TreeWatch
  /** From when an object's absence is not put down to the tree's lag. */
  readonly #believedFrom = new Map<string, number>()
  /** Each read costs the server several of its own, so a watch starts from the last. */
  readonly #lastRead = new Map<string, KubeObject | undefined>()

  constructor(
    private readonly applications: Applications,
    private readonly app: Ref,
    private readonly destination: Destination,
    private readonly signal: AbortSignal,
  ) {
    this.#tree = new TreeWatch(applications, app, signal)
  }

  async get<T extends KubeObject>(ref: Ref): Promise<T | undefined> {
    const { clock } = this.applications.client.api
    for (let attempt = 0; ; attempt++) {
      const object = await this.#getOnce<T>(ref)
      this.#lastRead.set(keyOf(ref), object)
      if (object) this.#believedFrom.set(keyOf(ref), 0)
      if (clock.now() >= (this.#believedFrom.get(keyOf(ref)) ?? 0)) return object
      await sleep(clock, backoff(attempt), this.signal)
    }
  }

  /** What runs to completion may have deleted itself before the tree ever showed it. */
  noteApplied(ref: Ref): void {
    if (!this.#believedFrom.has(keyOf(ref)) && !runsToCompletion(ref))
      this.#believedFrom.set(keyOf(ref), this.applications.client.api.clock.now() + TREE_LAG_MS)
  }

  async watch(ref: Ref, _: boolean, listener: Listener): Promise<KubeObject | undefined> {
    this.#tree.keepCurrent(ref)
    let known = this.#lastRead.get(keyOf(ref)) ?? (await this.get(ref))
    const onFailure = (error: unknown): void => listener.onFailure(error)
    this.#tree.follow(async (tree, depth) => {
      if (!isDue(tree.find(ref), known, depth)) return false
      const before = known
      known = await this.get(ref)
      const latest = known ?? before
      if (latest) listener.onEvent(latest, !known)
      return versionOf(known) !== versionOf(before)
    }, onFailure)
    this.#tree.catchUp('changed').catch(onFailure)
    return known
  }

  /** Of label selectors, the tree knows nothing. */
  async search<T extends KubeObject>(scope: Scope): Promise<T[]> {
    const nodes = (await this.#tree.latest()).within(scope)
    return compact(await Promise.all(nodes.map((node) => this.get<T>(refTo(node)))))
  }

  async widen(namespace: string, wanted: readonly (Kind & { name?: string })[]): Promise<void> {
    const all = (await this.applications.inventories()) as Application[]
    const refOfApp = ({ metadata }: Application): Ref => ({
      ...this.app,
      ...pick(metadata, ['namespace', 'name']),
    })
    const isWanted = (ref: Ref): boolean =>
      ref.namespace === namespace &&
      wanted.some((it) => isKind(it, ref) && (it.name ?? ref.name) === ref.name)
    const holders = all.filter(
      (app) =>
        keyOf(refOfApp(app)) !== keyOf(this.app) &&
        clusterOf(app.spec.destination) === clusterOf(this.destination) &&
        resourcesOf(app).map(refTo).some(isWanted),
    )
    await Promise.all(holders.map((app) => this.#tree.include(refOfApp(app))))
  }

  /** The server takes no version to hold the write to, so it follows its read as closely as it can. */
  async act(rollout: Rollout, action: RolloutAction, isStillDue: () => Promise<boolean>): Promise<boolean> {
    const ref = refOf(rollout)
    const call = await actionCall(this.applications, this.#tree.holderOf(ref), ref, action)
    await this.applications.client.callOnce(call, this.signal, async () =>
      (await isStillDue()) ? undefined : {},
    )
    return true
  }

  /** The Job controller takes a second from the end of a pod to that of its Job, which is time for the tree to show it. */
  hasCompleted(job: KubeObject): boolean {
    const { completions, parallelism } = (job.spec ?? {}) as { completions?: number; parallelism?: number }
    return job.kind === 'Job' && this.#tree.healthyPodsOf(job) >= Math.max(1, completions ?? parallelism ?? 1)
  }

  needs(): string {
    return "the workload's pods in Argo CD's resource tree"
  }

  /** The server offers no discovery. To expect a status in vain costs only a short wait. */
  hasStatus(): Promise<boolean> {
    return Promise.resolve(true)
  }

  async judgements(): Promise<Judgement[]> {
    const tree = await this.#read<{ nodes?: TreeNode[] }>('/resource-tree', {})
    return (tree?.nodes ?? []).map((node) => ({ ref: refTo(node), ...node.health }))
  }

  related(_: string, wakeup: Wakeup): RelatedWatch {
    const reader = {
      get: (ref: Ref) => this.get(ref),
      warningsAbout: (object: KubeObject) => this.#warningsAbout(object),
    }
    return new RelatedInTree(this.#tree, reader, wakeup, this.applications.client.api.clock)
  }

  async log(pod: Ref, options: { container: string; previous: boolean; lines: number }): Promise<string> {
    const { container, previous, lines } = options
    const query = {
      namespace: pod.namespace,
      podName: pod.name,
      container,
      previous: `${previous}`,
      tailLines: `${lines}`,
    }
    const call = await this.applications.about(this.#tree.holderOf(pod), 'get', { path: '/logs', query })
    const entries: string[] = []
    await this.applications.client.stream<{ content: string; podName?: string }>(
      call,
      this.signal,
      (entry) => {
        // The kubelet's refusal comes as a line of no pod, and so does the end.
        if (entry.podName) entries.push(entry.content)
      },
    )
    if (entries.length === 0) throw new Error(`${pod.name} has no log.`)
    return entries.join('\n')
  }

  async #getOnce<T extends KubeObject>(ref: Ref): Promise<T | undefined> {
    const { group, version = '', kind, namespace, name: resourceName } = ref
    const query = { group, version, kind, namespace, resourceName }
    const answer = await this.#read<{ manifest: string }>('/resource', query, this.#tree.holderOf(ref))
    const object = answer && (JSON.parse(answer.manifest) as T)
    // The server puts plus signs in place of a Secret's values, which must not pass for them.
    return object && kind === 'Secret' && !group ? { ...object, data: undefined } : object
  }

  async #warningsAbout(object: KubeObject): Promise<WarningEvent[]> {
    const { metadata } = object
    const query = {
      resourceNamespace: metadata.namespace,
      resourceName: metadata.name,
      resourceUID: metadata.uid,
    }
    const answer = await this.#read<{ items: WarningEvent[] | null }>(
      '/events',
      query,
      this.#tree.holderOf(refOf(object)),
    )
    return (answer?.items ?? []).filter(bearsOnHealth)
  }

  async #read<T>(path: string, query: Query, app = this.app): Promise<T | undefined> {
    const call = await this.applications.about(app, 'get', { path, query })
    return this.applications.client.call<T>(call, this.signal).catch((error: unknown) => {
      // What it deployed may still be there, but is out of reach.
      if (hasStatus(error, 404) && error.message.includes(`applications.argoproj.io "${app.name}"`))
        throw new ApiError(403, { message: 'Its Application is gone.' })
      if (hasStatus(error, 404) || (hasStatus(error, 400) && /not found as part of/.test(error.message)))
        return undefined
      throw error
    })
  }
}
