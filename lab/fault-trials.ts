import { createHash } from 'node:crypto'
import pLimit from 'p-limit'
import type { Application } from '../src/drivers/argo/application.js'
import { runIdOf } from '../src/drivers/argo/operation-memory.js'
import type { KubeObject } from '../src/model/objects.js'
import { startApiProxy, type Exchange, type Fault } from './api-proxy.js'
import { restart } from './control.js'
import { configMap, deployment, gitRepository, kustomization } from './fixtures.js'
import type { LabInfo } from './lab.js'
import type { Inputs } from './runner.js'
import { Scene } from './scene.js'

export interface Trial {
  engine: string
  isBroken: boolean
  faults: string[]
  result?: string
  /** How long after its deadline the step ended. Negative: before it. */
  overrunMs: number
  problem?: string
}

interface Engine {
  name: string
  /** The faults then strike between the step and argocd-server. */
  isViaServer?: boolean
  prepare(scene: Scene): Promise<Inputs>
}

const FAULT_RATE = 0.15
const CONCURRENCY = 6
const TIMEOUT_SECONDS = 240
/** Short enough to strike in the middle of the faults, which tests the deadline itself. */
const TIGHT_SECONDS = 3
const OUTAGE_MS = 10_000

/** Without a retry, an outage that strikes Argo CD's own apply really fails the sync, and red is right. */
export const RETRYING = { syncPolicy: { retry: { limit: 5 } } }

const AUTOMATED = { syncPolicy: { automated: {} } }

const argo = (name: string, spec: object, isViaServer = false): Engine => ({
  name,
  isViaServer,
  prepare: (scene) =>
    scene
      .createApp(spec)
      .then(() => ({ targets: scene.name, ...(isViaServer && scene.viaServer('deployer')) })),
})
const ENGINES: Engine[] = [
  argo('Argo CD, manual', RETRYING),
  argo('Argo CD, auto-sync', AUTOMATED),
  argo('argocd-server, manual', RETRYING, true),
  argo('argocd-server, auto-sync', AUTOMATED, true),
  {
    name: 'manifests',
    prepare: (scene) =>
      Promise.resolve({
        operation: 'apply',
        manifests: `${scene.repo.folder}/app`,
        release: 'shop',
        namespace: scene.name,
      }),
  },
  {
    name: 'Flux',
    prepare: (scene) =>
      scene
        .apply(gitRepository('repo', scene.name, scene.repo.url), kustomization('apps', scene.name))
        .then(() => ({ targets: `ks/${scene.name}/apps` })),
  },
]

function seeded(seed: string): () => number {
  let draws = 0
  return () => createHash('sha256').update(`${seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32
}

/** The server takes a refresh as a GET. */
const isWrite = ({ method, path }: Exchange): boolean => method !== 'GET' || path.includes('refresh=')

function faultsFor(exchange: Exchange): Fault[] {
  const common: Fault[] = ['reset', 'stall', 'throttle', 'unavailable', 'error']
  if (exchange.isWatch) return [...common, 'gone', 'cut']
  return isWrite(exchange) ? [...common, 'lost-reply', 'lost-reply'] : common
}

/** Deploys good and broken commits over healthy ones, through a proxy that breaks requests by the seed. */
export async function runTrials(
  lab: LabInfo,
  options: { seed: number; runs: number; restarts: boolean },
): Promise<Trial[]> {
  const engines = ENGINES.filter(({ name }) => name !== 'Flux' || lab.flux)
  const limit = pLimit(CONCURRENCY)
  const restarting = pLimit(1)
  const restartInTurn = (program: string): Promise<void> =>
    restarting(() => restart(lab, program, program === 'kube-apiserver' ? OUTAGE_MS : 0))
  const trials = Array.from({ length: options.runs }, (_, index) => {
    const round = Math.floor(index / engines.length)
    const program = { 8: 'argocd-server', 20: 'argocd-application-controller', 45: 'kube-apiserver' }[
      index % 50
    ]
    const plan = {
      engine: engines[index % engines.length] as Engine,
      isBroken: round % 2 === 1,
      seconds: round % 11 === 10 ? TIGHT_SECONDS : TIMEOUT_SECONDS,
      random: seeded(`${options.seed} ${index}`),
      meanwhile:
        options.restarts && program
          ? () => restartInTurn(program).then(() => `restart of ${program}`)
          : undefined,
    }
    return limit(() => runTrial(lab, plan))
  })
  return Promise.all(trials)
}

async function runTrial(
  lab: LabInfo,
  plan: {
    engine: Engine
    isBroken: boolean
    seconds: number
    random: () => number
    meanwhile?: () => Promise<string>
  },
): Promise<Trial> {
  const { engine, isBroken, seconds, random } = plan
  const scene = await new Scene(lab).open()
  await scene.push(deployment('web', 'lab/ready:before'), configMap('settings'))
  const inputs = await engine.prepare(scene)
  const baseline = await scene.run({ ...inputs, timeout: TIMEOUT_SECONDS })
  if (baseline.code !== 0)
    return {
      engine: engine.name,
      isBroken,
      faults: [],
      overrunMs: 0,
      problem: `the first, healthy deploy failed:\n${baseline.log}`,
    }

  const image = isBroken ? 'lab/crash:after' : 'lab/ready:after'
  await scene.push(deployment('web', image), configMap('settings'))
  const faults: string[] = []
  let restarted: Promise<unknown> | undefined
  const proxy = await startApiProxy(engine.isViaServer ? { ...lab, server: lab.argocd.server } : lab, {
    faultFor(exchange) {
      if (isWrite(exchange)) restarted ??= plan.meanwhile?.().then((what) => faults.push(what))
      const choices = faultsFor(exchange)
      const fault = random() < FAULT_RATE ? choices[Math.floor(random() * choices.length)] : undefined
      if (fault) faults.push(fault)
      return fault
    },
  })
  const access = engine.isViaServer ? { 'argocd-server': proxy.server } : { kubeconfig: proxy.kubeconfig }
  const step = await scene.run({ ...inputs, ...access, timeout: seconds, grace: '2s' })
  proxy.close()
  await restarted

  const { result } = step.outputs
  const live = await scene.get<KubeObject<{ template: { spec: { containers: { image: string }[] } } }>>(
    'deployment',
    'web',
  )
  const app = await scene.get<Application>('app')
  const isRight = isBroken
    ? result === 'failed' && /exits with code 1/.test(step.report.message)
    : result === 'succeeded'
  const [, problem] =
    [
      [!isRight && !(seconds === TIGHT_SECONDS && result === 'timed-out'), `wrong verdict:\n${step.log}`],
      [
        result === 'succeeded' && live?.spec?.template.spec.containers[0]?.image !== image,
        'green, but the commit is not live',
      ],
      [
        (app?.status?.history?.length ?? 0) > 2 || (result !== 'timed-out' && runIdOf(app?.operation)),
        `an operation started twice:\n${step.log}`,
      ],
    ].find(([applies]) => applies) ?? []
  return {
    engine: engine.name,
    isBroken,
    faults,
    result,
    overrunMs: step.ms - seconds * 1000,
    problem: problem ? String(problem) : undefined,
  }
}
