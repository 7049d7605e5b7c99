import { execFile } from 'node:child_process'
import { Refusal } from './errors.js'
import { duration } from './text.js'

export interface Launch {
  env: NodeJS.ProcessEnv
  signal: AbortSignal
  cwd?: string
  input?: string | Uint8Array
  timeoutMs?: number
}

export interface Exit {
  ok: boolean
  stdout: Buffer
  stderr: string
}

const MOST_MIB = 32

/** Runs a program without a shell. Undefined if it is not installed. */
export function runProgram(
  program: string,
  args: readonly string[],
  { input, timeoutMs = 0, ...launch }: Launch,
): Promise<Exit | undefined> {
  const limits = { timeout: timeoutMs, maxBuffer: MOST_MIB * 2 ** 20 }
  return new Promise((resolve, reject) => {
    launch.signal.throwIfAborted()
    const options = { ...launch, ...limits, encoding: 'buffer' } as const
    const child = execFile(program, args, options, (error, stdout, stderr) => {
      if (launch.signal.aborted) reject(launch.signal.reason as Error)
      else if (error?.code === 'ENOENT') resolve(undefined)
      else if (error?.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER')
        reject(new Refusal(`${program} printed more than the limit of ${MOST_MIB} MiB.`))
      else if (error?.killed) reject(new Refusal(`${program} ran past the limit of ${duration(timeoutMs)}.`))
      else resolve({ ok: !error, stdout, stderr: stderr.toString().trim() || (error?.signal ?? '') })
    })
    // A program may exit without reading its input.
    child.stdin?.on('error', () => {}).end(input)
  })
}
