import { isDeepStrictEqual } from 'node:util'
import pLimit from 'p-limit'
import type { Applications } from '../../../clients/argocd/applications.js'
import { Poll, Stream } from '../../../clients/argocd/streams.js'
import { tolerate } from '../../../clients/http/api-error.js'
import { assess } from '../../../health/rules/assess.js'
import { isKind } from '../../../model/kinds.js'
import { keyOf, versionOf, type KubeObject, type Ref, type Scope } from '../../../model/objects.js'
import { refTo } from '../application.js'

/** What the tree does not show by now does not exist, or is kept out of it by Argo CD's settings. */
export const TREE_LAG_MS = 15_000

export interface TreeNode {
  group?: string
  version?: string
  kind: string
  namespace?: string
  name: string
  uid?: string
  resourceVersion?: string
  createdAt?: string
  parentRefs?: { uid?: string }[]
  info?: { name: string; value: string }[]
  health?: { status?: string; message?: string }
}

interface OtherTree {
  app: Ref
  nodes: TreeNode[]
  isPolled?: boolean
}

/** What Argo CD's cache holds of an Application's objects and of all that they own. */
export class Tree {
  readonly #byKey = new Map<string, TreeNode>()
  readonly #byOwner = new Map<string | undefined, TreeNode[]>()

  constructor(nodes: readonly TreeNode[]) {
    for (const node of nodes.filter(({ uid }) => uid)) {
      this.#byKey.set(keyOf(refTo(node)), node)
      for (const { uid } of node.parentRefs ?? [])
        this.#byOwner.set(uid, [...(this.#byOwner.get(uid) ?? []), node])
    }
  }

  find(ref: Ref): TreeNode | undefined {
    return this.#byKey.get(keyOf(ref))
  }

  within({ namespace, ...kind }: Scope): TreeNode[] {
    return [...this.#byKey.values()].filter(
      (node) => node.namespace === namespace && isKind(refTo(node), kind),
    )
  }

  ownedBy(uid: string | undefined, kind: string): TreeNode[] {
    return (this.#byOwner.get(uid) ?? []).filter((node) => node.kind === kind)
  }
}

/**
 * What to read again besides that which the tree shows to have changed. Argo CD leaves the tree as it is while an
 * object changes within one state of health, as from a pod that is being created to one that cannot be scheduled:
 * https://argo-cd.readthedocs.io/en/stable/operator-manual/reconcile/
 */
export type Depth = 'changed' | 'unsettled' | 'all'

const DEPTHS: Depth[] = ['changed', 'unsettled', 'all']

export function isDue(node: TreeNode | undefined, known: KubeObject | undefined, depth: Depth): boolean {
  if (!node || !known) return Boolean(node ?? known)
  if (depth === 'all' || versionOf({ metadata: node }) > versionOf(known)) return true
  return depth === 'unsettled' && (node.health?.status !== 'Healthy' || assess(known)?.status !== 'healthy')
}

/** Gives whether it found something new. */
export type Follower = (tree: Tree, depth: Depth) => Promise<boolean>

/** Shows an Application's tree to its followers whenever it may have changed. */
export class TreeWatch {
  readonly #followers = new Map<Follower, (error: unknown) => void>()
  readonly #inTurn = pLimit(1)
  #next?: { depth: Depth; round: Promise<boolean> }
  /** The last that was read or heard. */
  #nodes?: Promise<TreeNode[]>
  /** By their owner's UID. Argo CD calls a Job's pod healthy only once it has succeeded. */
  readonly #healthyPods = new Map<string | undefined, Set<string | undefined>>()
  #poll?: Poll
  /** Other Applications that may hold a part of this one's canaries. */
  readonly #others = new Map<string, OtherTree>()

  constructor(
    private readonly applications: Applications,
    private readonly app: Ref,
    private readonly signal: AbortSignal,
  ) {}

  follow(follower: Follower, onFailure: (error: unknown) => void): void {
    this.#followers.set(follower, onFailure)
    this.#poll ??= this.#start()
  }

  /** From now on, the tree also holds that of another Application, as it is now. */
  async include(app: Ref): Promise<void> {
    const nodes = await this.#nodesOf(app)
    this.#others.set(keyOf(app), { ...this.#others.get(keyOf(app)), app, nodes })
  }

  /** Most of those turn out to hold nothing of this one's, so only the holder of what is watched is polled. */
  keepCurrent(ref: Ref): void {
    const other = this.#otherWith(ref)
    if (other) other.isPolled = true
  }

  /** The Application through which the server reads an object. */
  holderOf(ref: Ref): Ref {
    return this.#otherWith(ref)?.app ?? this.app
  }

  /** The tree at hand, which the stream and the polls keep current once it has a follower. */
  async latest(): Promise<Tree> {
    const own = await (this.#nodes ??= this.#nodesOf(this.app))
    return new Tree([own, ...[...this.#others.values()].map(({ nodes }) => nodes)].flat())
  }

  #otherWith(ref: Ref): OtherTree | undefined {
    return [...this.#others.values()].find(({ nodes }) =>
      nodes.some((it) => it.uid && keyOf(refTo(it)) === keyOf(ref)),
    )
  }

  /** How many of its pods any tree has shown as healthy, which may all be gone since. */
  healthyPodsOf({ metadata }: KubeObject): number {
    return this.#healthyPods.get(metadata.uid)?.size ?? 0
  }

  #notePods(nodes: readonly TreeNode[] = []): void {
    for (const { kind, health, uid, parentRefs: [owner] = [] } of nodes)
      if (kind === 'Pod' && health?.status === 'Healthy')
        this.#healthyPods.set(
          owner?.uid,
          (this.#healthyPods.get(owner?.uid) ?? new Set<string | undefined>()).add(uid),
        )
  }

  /**
   * Ends after a round that began after this call. Calls that come during one round share the next. A round for what
   * has `changed` starts from the tree at hand, and any other reads it anew.
   */
  catchUp(depth: Depth): Promise<boolean> {
    const next = (this.#next ??= { depth, round: this.#inTurn(() => this.#round()) })
    if (DEPTHS.indexOf(depth) > DEPTHS.indexOf(next.depth)) next.depth = depth
    return next.round
  }

  async #round(): Promise<boolean> {
    const depth = this.#next?.depth ?? 'all'
    this.#next = undefined
    if (depth !== 'changed') this.#nodes = this.#nodesOf(this.app)
    const polled = [...this.#others.values()].filter(({ isPolled }) => isPolled)
    await Promise.all([this.#nodes, ...polled.map(({ app }) => this.include(app))])
    const tree = await this.latest()
    const news = await Promise.all(
      [...this.#followers.keys()].map((follow) => follow(tree, depth).catch(tolerate(403))),
    )
    return news.includes(true)
  }

  async #nodesOf(app: Ref): Promise<TreeNode[]> {
    const { applications, signal } = this
    const call = await applications.about(app, 'get', { path: '/resource-tree' })
    // An Application that has never been compared, or is gone, has none.
    const answer = await applications.client
      .call<{ nodes?: TreeNode[] }>(call, signal)
      .catch(tolerate(400, 404))
    this.#notePods(answer?.nodes)
    return answer?.nodes ?? []
  }

  /** An event can overtake a direct read, or be overtaken by one. It is taken only if its versions show that it is no older. */
  async #afterHearing(heard: TreeNode[], atHand: Promise<TreeNode[]> | undefined): Promise<TreeNode[]> {
    const known = await atHand?.catch(() => undefined)
    const newestIn = (nodes: TreeNode[]): number =>
      nodes.reduce((newest, metadata) => Math.max(newest, versionOf({ metadata })), 0)
    const isNoOlder = known && (newestIn(heard) > newestIn(known) || isDeepStrictEqual(heard, known))
    return isNoOlder ? heard : this.#nodesOf(this.app)
  }

  #start(): Poll {
    const { applications, app, signal } = this
    const fail = (error: unknown): void => this.#followers.forEach((onFailure) => onFailure(error))
    const call = {
      path: `/stream/applications/${encodeURIComponent(app.name)}/resource-tree`,
      query: { appNamespace: app.namespace },
    }
    const stream = new Stream<{ nodes?: TreeNode[] }>(applications.client, call, ({ nodes = [] }) => {
      this.#notePods(nodes)
      this.#poll?.heard()
      this.#nodes = this.#afterHearing(nodes, this.#nodes)
      Promise.all([this.#nodes, this.catchUp('changed')]).catch(fail)
    })
    stream.keepOpen(signal)
    const look = async (): Promise<boolean> => !(await this.catchUp('unsettled')) && stream.isWorking
    return new Poll(applications.client, signal, look, fail, stream)
  }
}
