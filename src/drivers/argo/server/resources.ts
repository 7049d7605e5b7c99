import { sleep } from '../../../base/clock.js'
import type { Wakeup } from '../../../base/wakeup.js'
import type { Judgement, ResourceReader, RelatedWatch } from '../../../health/resource-reader.js'
import { runsToCompletion } from '../../../health/rules/assess.js'
import { ApiError, hasStatus } from '../../../clients/http/api-error.js'
import { backoff } from '../../../clients/http/api.js'
import type { Listener } from '../../../clients/kube/collection.js'
import { keyOf, versionOf, type KubeObject, type Ref } from '../../../model/objects.js'
import { bearsOnHealth, type WarningEvent } from '../../../model/pods.js'
import type { Applications } from '../../../clients/argocd/applications.js'
import type { Query } from '../../../clients/argocd/client.js'
import { refTo } from '../application.js'
import { RelatedInTree } from './related.js'
import { isDue, TREE_LAG_MS, TreeWatch, type TreeNode } from './tree.js'

/** Reads what one Application deploys, in whichever cluster that is. A read is live, but absence is the tree's word. */
export class ServerResources implements ResourceReader {
  readonly isRemote = false
  readonly logPermission = '"logs, get" in Argo CD\'s policy'
  readonly #tree: TreeWatch
  /** From when an object's absence is not put down to the tree's lag. */
  readonly #believedFrom = new Map<string, number>()
  /** Each read costs the server several of its own, so a watch starts from the last. */
  readonly #lastRead = new Map<string, KubeObject | undefined>()

  constructor(
    private readonly applications: Applications,
    private readonly app: Ref,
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
    const call = await this.applications.about(this.app, 'get', { path: '/logs', query })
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
    const answer = await this.#read<{ manifest: string }>('/resource', query)
    const object = answer && (JSON.parse(answer.manifest) as T)
    // The server puts plus signs in place of a Secret's values, which must not pass for them.
    return object && kind === 'Secret' && !group ? { ...object, data: undefined } : object
  }

  async #warningsAbout({ metadata }: KubeObject): Promise<WarningEvent[]> {
    const query = {
      resourceNamespace: metadata.namespace,
      resourceName: metadata.name,
      resourceUID: metadata.uid,
    }
    const answer = await this.#read<{ items: WarningEvent[] | null }>('/events', query)
    return (answer?.items ?? []).filter(bearsOnHealth)
  }

  async #read<T>(path: string, query: Query): Promise<T | undefined> {
    const call = await this.applications.about(this.app, 'get', { path, query })
    return this.applications.client.call<T>(call, this.signal).catch((error: unknown) => {
      // What it deployed may still be there, but is out of reach.
      if (hasStatus(error, 404) && error.message.includes(`applications.argoproj.io "${this.app.name}"`))
        throw new ApiError(403, { message: 'Its Application is gone.' })
      if (hasStatus(error, 404) || (hasStatus(error, 400) && /not found as part of/.test(error.message)))
        return undefined
      throw error
    })
  }
}
