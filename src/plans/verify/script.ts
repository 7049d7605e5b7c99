import { spawn, type ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import type { Readable } from 'node:stream'
import { setTimeout } from 'node:timers/promises'
import { abortable } from '../../base/clock.js'
import { codeOf, Refusal } from '../../base/errors.js'

interface Launch {
  env: NodeJS.ProcessEnv
  signal: AbortSignal
  onLine: (line: string) => void
}

/** As a workflow's `shell: bash`, so that a failure in any line or pipe counts. */
const SHELL = ['--noprofile', '--norc', '-eo', 'pipefail', '-c']
/** For its traps to run. A cancelled job leaves little more. */
const CLEANUP_MS = 2_000
const LONGEST_LINE = 64 * 1024

/** Runs a script, and leaves none of its processes behind. Gives its exit code, or the signal that ended it. */
export async function runScript(script: string, { env, signal, onLine }: Launch): Promise<number | string> {
  signal.throwIfAborted()
  // In a group of its own, which also holds the children that it has orphaned.
  const detached = process.platform !== 'win32'
  const child = spawn('bash', [...SHELL, script], { env, detached, stdio: ['ignore', 'pipe', 'pipe'] })
  const closed = new Promise((resolve) => child.on('close', resolve))
  const flushes = [child.stdout, child.stderr].map((stream) => readLines(stream, onLine))
  try {
    const [code, killer] = (await abortable(once(child, 'exit'), signal)) as [number | null, string]
    return code ?? killer
  } catch (error) {
    throw codeOf(error) === 'ENOENT' ? new Refusal('it needs bash on PATH') : error
  } finally {
    killTree(child, 'SIGTERM')
    await Promise.race([closed, setTimeout(CLEANUP_MS, undefined, { ref: false })])
    killTree(child, 'SIGKILL')
    for (const flush of flushes) flush()
  }
}

function killTree({ pid }: ChildProcess, signal: NodeJS.Signals): void {
  if (pid === undefined) return
  try {
    if (process.platform === 'win32')
      spawn('taskkill', ['/pid', String(pid), '/t', '/f']).on('error', () => {})
    else process.kill(-pid, signal)
  } catch {
    // All of them have ended.
  }
}

/** Drops the rest of an endless line. Gives a function that ends the reading. */
function readLines(stream: Readable, onLine: (line: string) => void): () => void {
  let partial = ''
  stream.setEncoding('utf8').on('data', (chunk: string) => {
    const lines = (partial + chunk).split(/\r?\n/).map((line) => line.slice(0, LONGEST_LINE))
    partial = lines.pop() ?? ''
    for (const line of lines) onLine(line)
  })
  return () => {
    stream.destroy()
    if (partial) onLine(partial)
  }
}
