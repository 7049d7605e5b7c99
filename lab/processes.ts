import { spawn, type ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import { openSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'

interface Program {
  file: string
  args: string[]
  env: NodeJS.ProcessEnv
  child?: ChildProcess
}

/** The servers are written in Go, and a small machine has more memory to spare than time. */
const LESS_COLLECTING = { GOGC: '300', GOMEMLIMIT: '1500MiB' }

/** The programs that a lab started, each in its own process group, so that their children stop with them. */
export class Processes {
  readonly #programs = new Map<string, Program>()

  constructor(private readonly folder: string) {
    process.on('exit', () => this.#programs.forEach(kill))
  }

  start(name: string, file: string, args: string[], env: NodeJS.ProcessEnv = {}): void {
    const log = openSync(this.#logOf(name), 'a')
    // None of the caller's proxies or cloud credentials reach the servers.
    const all = { PATH: process.env.PATH, HOME: this.folder, ...LESS_COLLECTING, ...env }
    const child = spawn(file, args, {
      env: all,
      cwd: this.folder,
      stdio: ['ignore', log, log],
      detached: true,
    })
    child.on('error', (error) => console.error(`${name}: ${error.message}`))
    this.#programs.set(name, { file, args, env, child })
  }

  async stop(name: string): Promise<void> {
    const program = this.#programs.get(name)
    if (!program?.child || !isRunning(program.child)) return
    const exited = once(program.child, 'exit')
    kill(program)
    await exited
  }

  resume(name: string): void {
    const program = this.#programs.get(name)
    if (!program) throw new Error(`The lab has no program named ${name}.`)
    this.start(name, program.file, program.args, program.env)
  }

  async stopAll(): Promise<void> {
    await Promise.all([...this.#programs.keys()].map((name) => this.stop(name)))
    this.#programs.clear()
  }

  /** Fails with the end of the program's log if it exits or never answers. */
  async ready(name: string, isReady: () => Promise<boolean>, patienceMs = 120_000): Promise<void> {
    const deadline = Date.now() + patienceMs
    while (!(await isReady().catch(() => false))) {
      const child = this.#programs.get(name)?.child
      if (!child || !isRunning(child) || Date.now() > deadline) {
        throw new Error(`${name} did not start:\n${readFileSync(this.#logOf(name), 'utf8').slice(-3000)}`)
      }
      await setTimeout(100)
    }
  }

  answers(name: string, url: string): Promise<void> {
    return this.ready(name, async () => (await fetch(url)).ok)
  }

  #logOf(name: string): string {
    return join(this.folder, `${name}.log`)
  }
}

function isRunning(child: ChildProcess): boolean {
  return child.pid !== undefined && child.exitCode === null && child.signalCode === null
}

function kill({ child }: Program): void {
  if (child?.pid && isRunning(child)) process.kill(-child.pid, 'SIGKILL')
}
