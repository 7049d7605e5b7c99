import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import type { LabInfo } from './lab.js'
import { ROOT, type Inputs } from './runner.js'
import type { Scene } from './scene.js'

export interface Sample {
  ms: number
  cpuMs?: number
  mebibytes?: number
}

/** Runs the action from the dist/ in `root`, or else from this checkout's. */
export type Action = (root?: string) => Promise<Sample>

/** Prints what the process used as it exits. */
const USAGE = `--require=${JSON.stringify(join(ROOT, 'lab/usage.cjs'))}`

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN
}

export const seconds = (ms: number): string => `${(ms / 1000).toFixed(2)} s`

export async function timeAction(
  scene: Scene,
  inputs: Inputs,
  root?: string,
  expected = 'succeeded',
  nodeOptions = '',
): Promise<Sample> {
  const step = await scene.run(
    { timeout: '15m', ...inputs },
    { root, env: { NODE_OPTIONS: `${USAGE} ${nodeOptions}` } },
  )
  if (step.outputs.result !== expected)
    throw new Error(`The action gave ${step.outputs.result}:\n${step.log.slice(-3000)}`)
  const usage = JSON.parse(/^usage (.*)/m.exec(step.log)?.[1] ?? '') as NodeJS.ResourceUsage
  return {
    ms: step.ms,
    cpuMs: (usage.userCPUTime + usage.systemCPUTime) / 1000,
    mebibytes: usage.maxRSS / 1024,
  }
}

export function show({ ms, cpuMs, mebibytes }: Sample): string {
  return cpuMs && mebibytes
    ? `${seconds(ms)} (${seconds(cpuMs)} of CPU, ${Math.round(mebibytes)} MiB)`
    : seconds(ms)
}

export async function timeCommands(lab: LabInfo, ...commands: string[][]): Promise<Sample> {
  const startedAt = performance.now()
  const env = {
    PATH: `${lab.bin}:${process.env.PATH}`,
    HOME: lab.folder,
    KUBECONFIG: lab.kubeconfig,
    GRPC_ENABLE_TXT_SERVICE_CONFIG: 'false',
  }
  for (const [file = '', ...args] of commands)
    await promisify(execFile)(file, args, { env, maxBuffer: 2 ** 28 })
  return { ms: performance.now() - startedAt }
}

/**
 * Runs the action and its peer, or the rival bundle, in turn. The first round warms caches, and does not count.
 * A shared machine's speed drifts, so each ratio is taken within one round.
 */
export async function compare(
  title: string,
  rounds: number,
  action: Action,
  peer: () => Promise<Sample>,
  rival?: string,
): Promise<string> {
  const pairs: [Sample, Sample][] = []
  for (let round = 0; round <= rounds; round++)
    pairs.push([await action(), await (rival ? action(rival) : peer())])
  const medianOf = (side: 0 | 1): Sample => {
    const of = (field: keyof Sample): number => median(pairs.slice(1).map((pair) => pair[side][field] ?? NaN))
    return { ms: of('ms'), cpuMs: of('cpuMs'), mebibytes: of('mebibytes') }
  }
  const ratios = pairs
    .slice(1)
    .map(([ours, theirs]) => ours.ms / theirs.ms)
    .sort((a, b) => a - b)
  const [low, middle, high] = [1, 2, 3].map((quarter) => ratios[(rounds * quarter) >> 2]?.toFixed(2))
  return `${title}: ${show(medianOf(0))} against ${show(medianOf(1))}, ratio ${middle} with quartiles ${low} and ${high} (medians of ${rounds})`
}
