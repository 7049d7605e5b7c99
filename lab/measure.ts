import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import type { LabInfo } from './lab.js'
import type { Inputs } from './runner.js'
import type { Scene } from './scene.js'

export interface Sample {
  ms: number
  mebibytes?: number
}

/** Prints the process's peak memory as it exits. */
const PEAK_MEMORY = `--import=data:text/javascript,${encodeURIComponent('process.on("exit", () => console.log("peak", process.resourceUsage().maxRSS))')}`

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN
}

export const seconds = (ms: number): string => `${(ms / 1000).toFixed(2)} s`

export async function timeAction(scene: Scene, inputs: Inputs, expected = 'succeeded'): Promise<Sample> {
  const step = await scene.run({ timeout: '15m', ...inputs }, { env: { NODE_OPTIONS: PEAK_MEMORY } })
  if (step.outputs.result !== expected)
    throw new Error(`The action gave ${step.outputs.result}:\n${step.log.slice(-3000)}`)
  return { ms: step.ms, mebibytes: Number(/^peak (\d+)/m.exec(step.log)?.[1]) / 1024 }
}

export async function timeCommands(lab: LabInfo, ...commands: string[][]): Promise<Sample> {
  const startedAt = performance.now()
  const env = { HOME: lab.folder, KUBECONFIG: lab.kubeconfig, GRPC_ENABLE_TXT_SERVICE_CONFIG: 'false' }
  for (const [file = '', ...args] of commands)
    await promisify(execFile)(file, args, { env, maxBuffer: 2 ** 28 })
  return { ms: performance.now() - startedAt }
}

/** Runs the action and its peer in turn. The first round warms caches, and does not count. */
export async function compare(
  title: string,
  rounds: number,
  action: () => Promise<Sample>,
  peer: () => Promise<Sample>,
): Promise<string> {
  const pairs: [Sample, Sample][] = []
  for (let round = 0; round <= rounds; round++) pairs.push([await action(), await peer()])
  const counted = pairs.slice(1)
  const [ours, theirs] = [median(counted.map(([it]) => it.ms)), median(counted.map(([, it]) => it.ms))]
  const memory = Math.round(median(counted.map(([it]) => it.mebibytes ?? NaN)))
  return `${title}: ${seconds(ours)} against ${seconds(theirs)}, ratio ${(ours / theirs).toFixed(2)}, ${memory} MiB (medians of ${rounds})`
}
