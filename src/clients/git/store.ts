import { mkdirSync, writeFileSync } from 'node:fs'
import { devNull } from 'node:os'
import { join } from 'node:path'
import { sleep, type Clock } from '../../base/clock.js'
import { withoutInputs } from '../../base/environment.js'
import { Refusal } from '../../base/errors.js'
import { oneLine } from '../../base/escape.js'
import { runProgram, type Exit } from '../../base/program.js'
import type { Scratch } from '../../base/scratch.js'
import { clip } from '../../base/text.js'
import { accessAdvice, isDenied, settingsFor, type Remote } from './remote.js'

export interface GitEnvironment {
  env: NodeJS.ProcessEnv
  scratch: Scratch
  clock: Clock
  /** Ends every program that is still running. */
  signal: AbortSignal
}

interface Extras {
  input?: string | Uint8Array
  env?: NodeJS.ProcessEnv
}

/** The machine's own settings stay, for its proxy and certificates, except where they would change a result. */
const SETTINGS: [string, string][] = [
  ['core.hooksPath', devNull],
  ['core.fsmonitor', 'false'],
  ['gc.auto', '0'],
  ['maintenance.auto', 'false'],
  ['log.showSignature', 'false'],
  ['http.lowSpeedLimit', '1'],
  ['http.lowSpeedTime', '60'],
]
const KEPT_VARIABLE = /^(?!GIT_)|^GIT_(SSL_|SSH|EXEC_PATH|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))/
export const PASSING_FAULT =
  /returned error: (5\d\d|429)|Connection reset|Empty reply|early EOF|unexpected disconnect|timed out|too slow/i
const RETRY_PAUSES_MS = [500, 2_000, 5_000]

/** A private bare repository, and the `git` program to run in it. */
export class Store {
  #folder?: Promise<string>

  constructor(
    readonly remote: Remote,
    readonly environment: GitEnvironment,
  ) {}

  async attempt(args: readonly string[], extras: Extras = {}): Promise<Exit> {
    return this.#run(await (this.#folder ??= this.#create()), args, extras)
  }

  async bytes(args: readonly string[], extras?: Extras): Promise<Buffer> {
    const { ok, stdout, stderr } = await this.attempt(args, extras)
    if (!ok) throw new Refusal(`git ${args[0]} failed for ${this.remote.url}: ${gist(stderr)}`)
    return stdout
  }

  async text(args: readonly string[], extras?: Extras): Promise<string> {
    return (await this.bytes(args, extras)).toString().trimEnd()
  }

  /** For a command that ends each item with a NUL. */
  async items(args: readonly string[], extras?: Extras): Promise<string[]> {
    return (await this.text(args, extras)).split('\0').filter(Boolean)
  }

  /** For a command that talks to the remote and is safe to repeat. */
  async persist(args: readonly string[]): Promise<Exit> {
    const { clock, signal } = this.environment
    for (let failures = 0; ; failures++) {
      const exit = await this.attempt(args)
      const pause = RETRY_PAUSES_MS[failures]
      if (exit.ok || !pause || !PASSING_FAULT.test(exit.stderr)) return exit
      await sleep(clock, pause, signal)
    }
  }

  /** For a command that reads from the remote. */
  async download(args: readonly string[]): Promise<string> {
    const { ok, stdout, stderr } = await this.persist(args)
    if (ok) return stdout.toString()
    const moved = /returned error: 30\d/.test(stderr) ? ' It has moved, and a token follows no redirect.' : ''
    const advice = isDenied(stderr) ? ` ${accessAdvice(this.remote, 'read')}` : moved
    throw new Refusal(`Git could not read ${this.remote.url} (${gist(stderr)}).${advice}`)
  }

  async #create(): Promise<string> {
    const folder = this.environment.scratch.folder()
    await this.#run(folder, ['init', '--bare', '--quiet', '--template='], {})
    // Outranks the repository's own attributes, so files are checked out as they are stored and no filter runs.
    mkdirSync(join(folder, 'info'), { recursive: true })
    writeFileSync(join(folder, 'info/attributes'), '* -text -filter -ident -working-tree-encoding\n')
    return folder
  }

  async #run(folder: string, args: readonly string[], { input, env: extra }: Extras): Promise<Exit> {
    const { env: given, signal } = this.environment
    const settings = [...SETTINGS, ...settingsFor(this.remote)]
    const env = {
      ...Object.fromEntries(
        Object.entries(withoutInputs(given)).filter(([name]) => KEPT_VARIABLE.test(name)),
      ),
      ...Object.fromEntries(
        settings.flatMap(([name, value], index): [string, string][] => [
          [`GIT_CONFIG_KEY_${index}`, name],
          [`GIT_CONFIG_VALUE_${index}`, value],
        ]),
      ),
      GIT_CONFIG_COUNT: String(settings.length),
      GIT_DIR: folder,
      GIT_ALLOW_PROTOCOL: 'https:http:ssh',
      GIT_LITERAL_PATHSPECS: '1',
      GIT_TERMINAL_PROMPT: '0',
      LC_ALL: 'C',
      ...extra,
    }
    const exit = await runProgram('git', args, { env, signal, input, cwd: extra?.GIT_WORK_TREE ?? folder })
    if (!exit) throw new Refusal('This needs git 2.31 or later on PATH: https://git-scm.com/downloads')
    return exit
  }
}

/** What Git or the host said, without the hints that are meant for a terminal. */
export function gist(stderr: string): string {
  const lines = stderr
    .split(/[\r\n]+/)
    .filter((line) => !/^(hint:|To |error: failed to push)/.test(line))
    .map((line) => line.replace(/^((remote|fatal|error):\s*)+/, ''))
    .map((line) => line.replace(/^could not read (Username|Password).*/, 'the host wants a valid token'))
  return clip(oneLine(lines.join('\n')), 600)
}
