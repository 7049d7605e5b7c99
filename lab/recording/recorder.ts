import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { globSync } from 'tinyglobby'
import { parse } from 'yaml'
import { readContext } from '../../src/forge/context.js'
import type { Report } from '../../src/model/report.js'
import { startApiProxy, type ApiProxy, type Exchange } from '../api-proxy.js'
import type { Inputs, Step, StepOptions, StepResult } from '../runner.js'
import type { Scene } from '../scene.js'
import { ancestryOf, permissionsOf } from './surroundings.js'
import { addressOf, placeOf } from './api-paths.js'
import { ClusterHistory, type ServedKind, type Version } from './cluster-history.js'
import type { Demands, Setting } from './format.js'

export interface Call extends Pick<Exchange, 'method' | 'path' | 'body'> {
  at: number
  status?: number
  reply: string
}

/** A point in the cluster's history. */
export interface Moment {
  at: number
  resourceVersion: number
}

export interface CapturedStep {
  setting: Setting
  calls: Call[]
  demands: Demands
  start?: Moment
  end?: Moment
  cancelledAt?: number
  /** Absent if the step was killed. */
  report?: Report
}

/** All that one scenario's run showed, before it is trimmed to a recording. */
export interface Capture {
  scene: string
  steps: CapturedStep[]
  versions: Version[]
  kinds: ServedKind[]
}

interface KubeconfigFile {
  clusters: { cluster: { server: string } }[]
  contexts: unknown[]
  users: { user: { token?: string } }[]
}

/** History goes on for this long after a step, for a client that takes one more look. */
const TAIL_MS = 400

const histories = new Map<string, Promise<ClusterHistory>>()
const demands = new WeakMap<StepResult, Demands>()

/** What the scenario asserts of a step, so that its replay is held to the same. */
export function demandsOn(result: StepResult): Demands | undefined {
  return demands.get(result)
}

/** Sends a scene's steps through a proxy, beside watches that keep the cluster's true history. */
export class Recorder {
  /** Why steps went unrecorded. */
  readonly omissions: string[] = []
  readonly #steps = new Map<string, CapturedStep & { token: string }>()
  readonly #calls = new WeakMap<Exchange, Call>()
  readonly #results: Promise<unknown>[] = []
  readonly #startedAt = Date.now()
  #history!: ClusterHistory
  #proxy!: ApiProxy

  constructor(private readonly scene: Scene) {}

  async open(): Promise<this> {
    const { lab, cluster } = this.scene
    const history = histories.get(lab.server) ?? new ClusterHistory(cluster).start()
    histories.set(lab.server, history)
    this.#history = await history
    this.#proxy = await startApiProxy(lab, {
      onRequest: (exchange) => this.#onRequest(exchange),
      onChunk: (exchange, status, chunk) => {
        const call = this.#calls.get(exchange)
        if (!call) return
        call.status = status
        if (call.method !== 'GET' || addressOf(call.path)?.subresource !== '') call.reply += chunk
      },
    })
    return this
  }

  start(inputs: Inputs, { env = {}, root }: Partial<StepOptions>, launch: (inputs: Inputs) => Step): Step {
    // What another bundle does is part of the history.
    if (root) return launch(inputs)
    const { kubeconfig, ...plain } = inputs
    const token = kubeconfig === undefined ? this.scene.lab.token : this.#tokenIn(String(kubeconfig))
    if (!token) {
      this.omissions.push("a step's kubeconfig is not one token for the lab's own server")
      return launch(inputs)
    }
    const { actor, runUrl, repository, sha } = readContext(env)
    const files = inputs.manifests ? textFilesIn(this.scene.workspace, String(inputs.manifests)) : undefined
    const setting = { inputs: plain, origin: { actor, runUrl, repository, sha }, files }
    const captured: CapturedStep = { setting, calls: [], demands: { message: [], log: [] } }
    // The proxy tells the steps apart by a stand-in for the token.
    const standIn = `recorded-step-${this.#steps.size}`
    this.#steps.set(`Bearer ${standIn}`, Object.assign(captured, { token }))
    const step = launch({
      ...inputs,
      kubeconfig: this.#proxy.kubeconfig.replace(this.scene.lab.token, standIn),
    })

    const kill = step.process.kill.bind(step.process)
    step.process.kill = (signal) => ((captured.cancelledAt = Date.now()), kill(signal))
    const result = step.result.then(async (ended) => {
      await setTimeout(TAIL_MS)
      captured.end = await this.#now()
      captured.start ??= captured.end
      captured.report = ended.report
      if (!ended.report) this.omissions.push('a step was killed')
      demands.set(ended, captured.demands)
      return ended
    })
    this.#results.push(result)
    return { ...step, result, logged: (text) => (captured.demands.log.push(text), step.logged(text)) }
  }

  async finish(): Promise<Capture> {
    const { scene } = this
    await Promise.all(this.#results)
    await setTimeout(TAIL_MS)
    const gap = this.#history.gaps.find(({ at }) => at > this.#startedAt)
    if (gap) throw new Error(`The recorder's watch of ${gap.resource} fell behind. Record it again.`)

    const paths = [...this.#steps.values()].flatMap(({ calls }) => calls.map(({ path }) => path))
    const named = new Set(paths.map(objectNamedBy))
    const versions = this.#history.versions.filter(
      ({ place }) => place.includes(scene.name) || named.has(place) || place.endsWith('/argocd/default'),
    )
    const namespaces = new Set(versions.map(({ object }) => object.metadata.namespace ?? ''))
    const steps: CapturedStep[] = []
    for (const { token, ...step } of this.#steps.values()) {
      step.setting.ancestry = await ancestryOf(scene.repo, step.setting)
      if (token !== scene.lab.token) step.setting.user = await permissionsOf(scene, token, namespaces)
      steps.push(step)
    }
    const capture = { scene: scene.name, steps, versions, kinds: [...this.#history.kinds.values()] }
    return JSON.parse(JSON.stringify(capture).replaceAll(scene.lab.folder, '/lab')) as Capture
  }

  close(): void {
    this.#proxy.close()
  }

  async #onRequest(exchange: Exchange): Promise<void> {
    const step = this.#steps.get(exchange.headers.authorization ?? '')
    if (!step) return
    exchange.headers.authorization = `Bearer ${step.token}`
    if (!step.start) {
      const now = await this.#now()
      step.start ??= now
    }
    const { method, path, body } = exchange
    const call = { at: Date.now(), method, path, body, reply: '' }
    step.calls.push(call)
    this.#calls.set(exchange, call)
  }

  async #now(): Promise<Moment> {
    return { resourceVersion: await this.#history.position(), at: Date.now() }
  }

  #tokenIn(kubeconfig: string): string | undefined {
    const { clusters, contexts, users } = (parse(kubeconfig) ?? {}) as Partial<KubeconfigFile>
    const isPlain = contexts?.length === 1 && clusters?.[0]?.cluster.server === this.scene.lab.server
    return isPlain ? users?.[0]?.user.token : undefined
  }
}

function objectNamedBy(path: string): string | undefined {
  const address = addressOf(path)
  const name = address?.name || /metadata\.name=([^,]+)/.exec(address?.query.get('fieldSelector') ?? '')?.[1]
  return address && name ? placeOf({ ...address, name }) : undefined
}

function textFilesIn(folder: string, manifests: string): Record<string, string> {
  const all = globSync('**', { cwd: folder, ignore: ['**/*.tgz'] }).sort()
  const names = all.includes(manifests) ? [manifests] : all
  return Object.fromEntries(names.map((name) => [name, readFileSync(join(folder, name), 'utf8')]))
}
