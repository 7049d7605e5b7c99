import { mapValues, omit, pick } from 'es-toolkit/object'
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { globSync } from 'tinyglobby'
import { parse } from 'yaml'
import type { Report } from '../../src/model/report.js'
import { startApiProxy, type ApiProxy, type Exchange, type ProxyOptions } from '../api-proxy.js'
import type { LoopbackGitHub } from '../github.js'
import type { Inputs, Step, StepOptions, StepResult } from '../runner.js'
import type { Scene } from '../scene.js'
import { jobOf, mayReadSets, permissionsOf } from './surroundings.js'
import { addressOf, ARGOCD, dryRunIn, placeOf, SERVER_SIDE_DIFF } from './api-paths.js'
import { ClusterHistory, type ServedKind, type Version } from './cluster-history.js'
import { standInFor, type Demands, type GitObjects, type Setting, type Sighting } from './format.js'
import { GitHistory, type Refs } from './git-history.js'
import type { GitCall, Outcome, ProgramRun } from './programs.js'
import { TreeHistory, type Tree } from './tree-history.js'

export interface Call extends Pick<Exchange, 'method' | 'path' | 'body'> {
  at: number
  status?: number
  reply: string
  headers?: Record<string, unknown>
}

export interface GitExchange extends GitCall {
  at: number
  outcome: Outcome
}

/** A point in the cluster's history. */
export interface Moment {
  at: number
  resourceVersion: number
}

export interface CapturedStep {
  setting: Setting
  calls: Call[]
  git: GitExchange[]
  runs: ProgramRun[]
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
  trees: Sighting<Tree>[]
  refs: Sighting<Refs>[]
  gitObjects?: GitObjects
}

interface Running {
  captured: CapturedStep
  token: string
  serverToken?: string
}

type Launch = (inputs: Inputs, env?: NodeJS.ProcessEnv) => Step

interface KubeconfigFile {
  clusters: { cluster: { server: string } }[]
  contexts: unknown[]
  users: { user: { token?: string } }[]
}

/** History goes on for this long after a step, for a client that takes one more look. */
const TAIL_MS = 400

const TAP = new URL('program-tap.js', import.meta.url).href

const histories = new Map<string, Promise<ClusterHistory>>()
const demands = new WeakMap<StepResult, Demands>()

/** What the scenario asserts of a step, so that its replay is held to the same. */
export function demandsOn(result: StepResult): Demands | undefined {
  return demands.get(result)
}

/** Sends a scene's steps through proxies, beside watches that keep the true history. */
export class Recorder {
  /** Why steps went unrecorded. */
  readonly omissions: string[] = []
  /** The scene's GitHubs. */
  readonly githubs: LoopbackGitHub[] = []
  readonly #steps = new Map<string, Running>()
  readonly #calls = new WeakMap<Exchange, Call>()
  readonly #results: Promise<unknown>[] = []
  readonly #startedAt = Date.now()
  readonly #git: GitHistory
  #trees?: TreeHistory
  #history!: ClusterHistory
  #proxy!: ApiProxy
  #ingress!: ApiProxy

  constructor(private readonly scene: Scene) {
    this.#git = new GitHistory(scene.repo)
  }

  async open(): Promise<this> {
    const { lab, cluster } = this.scene
    const history = histories.get(lab.server) ?? new ClusterHistory(cluster).start()
    histories.set(lab.server, history)
    this.#history = await history
    const tap = (prefix: string): ProxyOptions => ({
      onRequest: (exchange) => this.#onRequest(exchange, prefix),
      onChunk: (exchange, status, chunk, headers) => {
        const call = this.#calls.get(exchange)
        if (!call) return
        call.status = status
        if (headers['grpc-status']) call.headers = pick(headers, ['grpc-status', 'grpc-message'])
        if (call.method !== 'GET' || addressOf(call.path)?.subresource !== '') call.reply += chunk
      },
    })
    this.#proxy = await startApiProxy(lab, tap(''))
    this.#ingress = await startApiProxy({ ...lab, server: lab.argocd.server }, tap(ARGOCD))
    return this
  }

  start(inputs: Inputs, { env = {}, root }: Partial<StepOptions>, launch: Launch): Step {
    // What another bundle does is part of the history.
    if (root) return launch(inputs)
    const { lab, workspace } = this.scene
    const { kubeconfig = lab.kubeconfig, 'argocd-token': serverToken } = inputs
    const token = kubeconfig === lab.kubeconfig ? lab.token : this.#tokenIn(String(kubeconfig))
    const obstacle = token ? this.#obstacleIn(inputs) : "a step's kubeconfig is not one token for the lab"
    if (!token || obstacle) {
      this.omissions.push(String(obstacle))
      return launch(inputs)
    }
    const hasKubeconfig = !('kubeconfig' in inputs) || inputs.kubeconfig !== undefined
    const github = this.githubs.find(({ url }) => url === env.GITHUB_SERVER_URL)
    const setting: Setting = {
      inputs: withStandIns(inputs),
      ...jobOf(env, inputs, github),
      files: inputs.manifests ? textFilesIn(workspace, String(inputs.manifests)) : undefined,
      argocd: serverToken ? { hasKubeconfig, mayReadSets: false } : undefined,
      commitDate: inputs['write-back'] ? Math.floor(Date.now() / 1000) : undefined,
    }
    const demanded = { message: [], log: [] }
    const captured: CapturedStep = { setting, calls: [], git: [], runs: [], demands: demanded }
    // The proxies tell the steps apart by a stand-in for the token.
    const standIn = `recorded-step-${this.#steps.size}`
    this.#steps.set(`Bearer ${standIn}`, { captured, token, serverToken: serverToken?.toString() })
    if (serverToken) this.#trees ??= new TreeHistory(this.scene, this.#history)
    this.#git.look()
    const TAP_FILE = join(mkdtempSync(join(lab.folder, 'tap-')), 'programs')
    writeFileSync(TAP_FILE, '')
    const step = launch(
      {
        ...inputs,
        ...(hasKubeconfig && { kubeconfig: this.#proxy.kubeconfig.replace(lab.token, standIn) }),
        ...(serverToken && { 'argocd-server': this.#ingress.server, 'argocd-token': standIn }),
      },
      { NODE_OPTIONS: `--import=${TAP}`, TAP_FILE, TAP_COMMIT_DATE: String(setting.commitDate ?? 1) },
    )

    const kill = step.process.kill.bind(step.process)
    step.process.kill = (signal) => ((captured.cancelledAt = Date.now()), kill(signal))
    const result = step.result.then(async (ended) => {
      await setTimeout(TAIL_MS)
      await this.#trees?.look()
      captured.end = await this.#now()
      captured.start ??= captured.end
      captured.report = ended.report
      readTap(TAP_FILE, captured)
      if (!ended.report) this.omissions.push('a step was killed')
      if (inputs.manifests && captured.runs.length > 0) this.omissions.push('a step rendered its workspace')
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

    const steps = [...this.#steps.values()].map(({ captured }) => captured)
    const named = new Set(steps.flatMap(({ calls }) => calls.map(({ path }) => objectNamedBy(path))))
    const versions = this.#history.versions.filter(
      ({ place }) => place.includes(scene.name) || named.has(place) || place.endsWith('/argocd/default'),
    )
    const namespaces = new Set(versions.map(({ object }) => object.metadata.namespace ?? ''))
    for (const { captured, token, serverToken } of this.#steps.values()) {
      const { setting } = captured
      if (token !== scene.lab.token) setting.user = await permissionsOf(scene, token, namespaces)
      if (setting.argocd && serverToken) setting.argocd.mayReadSets = await mayReadSets(scene, serverToken)
    }
    const usesGit = steps.some(({ git, setting }) => git.length > 0 || setting.github)
    const capture: Capture = {
      scene: scene.name,
      steps,
      versions,
      kinds: [...this.#history.kinds.values()],
      trees: this.#trees?.sightings ?? [],
      refs: usesGit ? this.#git.sightings : [],
      gitObjects: usesGit ? this.#git.objects() : undefined,
    }
    return JSON.parse(JSON.stringify(capture).replaceAll(scene.lab.folder, '/lab')) as Capture
  }

  close(): void {
    for (const it of [this.#proxy, this.#ingress, this.#git, this.#trees]) it?.close()
  }

  #obstacleIn(inputs: Inputs): string | undefined {
    if (inputs.verify) return 'a step runs a script'
    if (inputs['write-back'] === 'pull-request') return 'a step opens a pull request'
    if ((inputs['argocd-server'] ?? this.scene.lab.argocd.server) !== this.scene.lab.argocd.server)
      return "a step's way to Argo CD is not the lab's own server"
    return undefined
  }

  async #onRequest(exchange: Exchange, prefix: string): Promise<void> {
    const running = this.#steps.get(exchange.headers.authorization ?? '')
    if (!running) return
    const { captured: step, token, serverToken } = running
    exchange.headers.authorization = `Bearer ${prefix ? serverToken : token}`
    if (!step.start) {
      await this.#trees?.look()
      const now = await this.#now()
      step.start ??= now
    }
    const path = prefix + exchange.path
    const body = path === SERVER_SIDE_DIFF ? JSON.stringify(dryRunIn(exchange.bytes)) : exchange.body
    const call = { at: Date.now(), method: exchange.method, path, body, reply: '' }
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

function withStandIns(inputs: Inputs): Inputs {
  const plain = omit(inputs, ['kubeconfig', 'argocd-server', 'argocd-ca'])
  return mapValues(plain, (value, name) => (value && name.endsWith('-token') ? standInFor(name) : value))
}

function readTap(file: string, step: CapturedStep): void {
  for (const line of readFileSync(file, 'utf8').split('\n').filter(Boolean)) {
    const { git, run } = JSON.parse(line) as { git?: GitExchange; run?: ProgramRun }
    if (git) step.git.push(git)
    if (run) step.runs.push(run)
  }
}
