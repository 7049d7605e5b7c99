import { get } from 'node:https'
import { setTimeout } from 'node:timers/promises'
import { isEqual } from 'es-toolkit/predicate'
import pLimit from 'p-limit'
import { callServer } from '../argocd-server.js'
import type { Scene } from '../scene.js'
import { placeOf, treeAddress } from './api-paths.js'
import type { ClusterHistory } from './cluster-history.js'
import type { Sighting } from './format.js'

export interface Tree {
  nodes: { uid?: string; resourceVersion?: string }[]
}

interface App {
  namespace: string
  name: string
}

const LOOK_EVERY_MS = 500

/** The resource trees of a scene's Applications. They live in Argo CD's cache, where no watch of Kubernetes sees them. */
export class TreeHistory {
  readonly sightings: Sighting<Tree>[] = []
  readonly #followed = new Map<string, () => Promise<void>>()
  readonly #life = new AbortController()

  constructor(
    private readonly scene: Scene,
    private readonly history: ClusterHistory,
  ) {
    void this.#keepLooking()
  }

  async look(): Promise<void> {
    for (const { object } of this.history.versions) {
      const { namespace = '', name } = object.metadata
      const isOurs = object.kind === 'Application' && `${namespace}/${name}`.includes(this.scene.name)
      // To ask for a tree that was never made would refresh its Application.
      if (isOurs && (object.status as { reconciledAt?: string } | undefined)?.reconciledAt)
        this.#follow({ namespace, name })
    }
    await Promise.all([...this.#followed.values()].map((read) => read()))
  }

  close(): void {
    this.#life.abort()
  }

  async #keepLooking(): Promise<void> {
    while (!this.#life.signal.aborted) await Promise.all([this.look(), setTimeout(LOOK_EVERY_MS)])
  }

  #follow({ namespace, name }: App): void {
    const of = placeOf(treeAddress({ namespace, name }))
    if (this.#followed.has(of)) return
    const { argocd, authority } = this.scene.lab
    const access = { server: argocd.server, ca: authority.cert, token: argocd.tokens.admin }
    const path = `applications/${name}/resource-tree?appNamespace=${namespace}`
    // In turn, so that no tree overtakes a newer one. For the same reason the stream is only a hint.
    const inTurn = pLimit(1)
    const read = (): Promise<void> =>
      inTurn(async () => {
        const tree = await callServer<Partial<Tree>>(access, 'GET', `/api/v1/${path}`).catch(() => undefined)
        const object = {
          apiVersion: 'argocd',
          kind: 'ResourceTree',
          metadata: { namespace, name },
          nodes: tree?.nodes ?? [],
        }
        if (tree && !isEqual(object, this.sightings.findLast((it) => it.of === of)?.object))
          this.sightings.push({ at: Date.now(), of, object })
      })
    this.#followed.set(of, read)
    const headers = { authorization: `Bearer ${access.token}` }
    get(
      `${access.server}/api/v1/stream/${path}`,
      { ca: access.ca, headers, signal: this.#life.signal },
      (it) => it.on('data', () => inTurn.pendingCount === 0 && void read()).on('error', () => {}),
    ).on('error', () => {})
  }
}
