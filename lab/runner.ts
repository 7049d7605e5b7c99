import { spawn, type ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { memoize } from 'es-toolkit/function'
import { parse } from 'yaml'
import type { Report } from '../src/model/report.js'

export const ROOT = fileURLToPath(new URL('..', import.meta.url))

export type Inputs = Record<string, string | number | boolean | undefined>

export interface StepOptions {
  /** Where the step's own files go. */
  folder: string
  /** Holds Node 24 and the tools. */
  bin?: string
  env?: NodeJS.ProcessEnv
  cwd?: string
  /** Holds another dist/ to run. */
  root?: string
}

export interface StepResult {
  code: number | null
  /** As a reader sees it: without the lines that register masks. */
  log: string
  masks: string[]
  errors: string[]
  outputs: Record<string, string>
  summary: string
  report: Report
  ms: number
}

export interface Step {
  process: ChildProcess
  result: Promise<StepResult>
  /** Resolves once the log holds the text, or the step has ended. */
  logged(text: string): Promise<void>
  post(): Promise<StepResult>
}

interface Action {
  inputs: Record<string, { default?: string }>
  runs: { main: string; post: string }
}

const actionIn = memoize((root: string) => parse(readFileSync(join(root, 'action.yml'), 'utf8')) as Action)
const action = actionIn(ROOT)

export function actionNode(bin: string | undefined): string {
  return process.env.ACTION_NODE || (bin ? join(bin, 'node') : process.execPath)
}

/** What GitHub's runner makes of a step's inputs, with the defaults from action.yml. */
export function inputVariables(inputs: Inputs, root = ROOT): NodeJS.ProcessEnv {
  const unknown = Object.keys(inputs).find((name) => !(name in action.inputs))
  if (unknown) throw new Error(`action.yml has no input "${unknown}".`)
  const variables = Object.entries(actionIn(root).inputs).map(([name, input]) => {
    const byDefault = input.default?.startsWith('${{') ? '' : input.default
    return [`INPUT_${name.toUpperCase()}`, String(inputs[name] ?? byDefault ?? '')] as const
  })
  return Object.fromEntries(variables)
}

/** Runs dist/ as GitHub's runner would, with its results in the runner's files. */
export function startStep(inputs: Inputs, options: StepOptions, script = action.runs.main): Step {
  const folder = mkdtempSync(join(options.folder, 'step-'))
  const files = {
    GITHUB_OUTPUT: join(folder, 'output'),
    GITHUB_STATE: join(folder, 'state'),
    GITHUB_STEP_SUMMARY: join(folder, 'summary'),
  }
  for (const file of Object.values(files)) writeFileSync(file, '')
  const PATH = [options.bin, process.env.PATH].filter(Boolean).join(':')
  const env = {
    PATH,
    HOME: folder,
    RUNNER_TEMP: folder,
    ...files,
    ...inputVariables(inputs, options.root),
    ...options.env,
  }

  const startedAt = performance.now()
  const child = spawn(actionNode(options.bin), [join(options.root ?? ROOT, script)], {
    env,
    cwd: options.cwd ?? folder,
  })
  let output = ''
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (chunk: string) => (output += chunk))
  const result = once(child, 'close').then(([code]): StepResult => {
    const outputs = readPairs(files.GITHUB_OUTPUT)
    const commands = (name: string): string[] =>
      [...output.matchAll(new RegExp(`^\\s*::${name}::(.*)$`, 'gm'))].map(([, text = '']) => text)
    const reportFile = outputs['report-file'] ?? ''
    return {
      code: code as number | null,
      ms: performance.now() - startedAt,
      log: output.replace(/^::add-mask::.*\n/gm, ''),
      masks: commands('add-mask'),
      errors: commands('error'),
      outputs,
      summary: readFileSync(files.GITHUB_STEP_SUMMARY, 'utf8'),
      report: (existsSync(reportFile) ? JSON.parse(readFileSync(reportFile, 'utf8')) : undefined) as Report,
    }
  })
  return {
    process: child,
    result,
    async logged(text) {
      while (!output.includes(text) && child.exitCode === null)
        await Promise.race([once(child.stdout, 'data'), result])
    },
    post() {
      const state = Object.entries(readPairs(files.GITHUB_STATE)).map(
        ([name, value]) => [`STATE_${name}`, value] as const,
      )
      return startStep(
        inputs,
        { ...options, env: { ...options.env, ...Object.fromEntries(state) } },
        action.runs.post,
      ).result
    },
  }
}

function readPairs(file: string): Record<string, string> {
  const pairs = readFileSync(file, 'utf8').matchAll(/^([\w-]+)<<(\S+)\n([\s\S]*?)\n\2$/gm)
  return Object.fromEntries([...pairs].map(([, name = '', , value = '']) => [name, value]))
}
