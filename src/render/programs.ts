import { availableParallelism } from 'node:os'
import pLimit from 'p-limit'
import { withoutInputs } from '../base/environment.js'
import { Refusal } from '../base/errors.js'
import { runProgram, type Exit } from '../base/program.js'
import type { Scratch } from '../base/scratch.js'
import { clip } from '../base/text.js'
import { causeIn } from '../base/tool-errors.js'
import { BrokenSource } from './errors.js'

export const INSTALL = {
  kustomize: 'https://kubectl.docs.kubernetes.io/installation/kustomize/',
  helm: 'https://helm.sh/docs/intro/install/, or the action azure/setup-helm',
  flux: 'https://fluxcd.io/flux/installation/, or the action fluxcd/flux2/action',
}
const MOST_MS = 120_000
const HARMLESS_VARIABLE = /^(PATH|PATHEXT|SYSTEMROOT|SSL_CERT_(FILE|DIR)|(HTTPS?|NO)_PROXY)$/i
const NOISE = /^(Use --debug flag|# Warning: |level=(WARN|INFO)|WARNING: |walk\.go)/

type Program = keyof typeof INSTALL

class ProgramFailure extends BrokenSource {
  constructor(
    message: string,
    /** The first match in all that the program said. */
    readonly find: (words: RegExp) => string | undefined,
  ) {
    super(message)
  }
}

/** Looks at all that the program said, of which the message holds only what is safe to show. */
export function failedWith(error: unknown, words: RegExp): error is ProgramFailure {
  return error instanceof ProgramFailure && error.find(words) !== undefined
}

/** The makers' own renderers. */
export class Programs {
  readonly #limit = pLimit(availableParallelism() + 1)

  /** For the workflow's own files, which may use the job's logins to registries and repositories. */
  static trusting(env: NodeJS.ProcessEnv, signal: AbortSignal): Programs {
    return new Programs(withoutInputs(env), signal)
  }

  /** For files that anybody may have proposed: no credentials, no plugins, and no repository on this machine. */
  static sealed(env: NodeJS.ProcessEnv, scratch: Scratch, signal: AbortSignal): Programs {
    const home = scratch.folder()
    const kept = Object.entries(env).filter(([name]) => HARMLESS_VARIABLE.test(name))
    const own = { HOME: home, USERPROFILE: home, APPDATA: home, TMPDIR: home, TEMP: home }
    const git = { GIT_ALLOW_PROTOCOL: 'https:http', GIT_CONFIG_NOSYSTEM: '1', GIT_TERMINAL_PROMPT: '0' }
    return new Programs({ ...Object.fromEntries(kept), ...own, ...git }, signal)
  }

  private constructor(
    private readonly env: NodeJS.ProcessEnv,
    private readonly signal: AbortSignal,
  ) {}

  /** Gives what the program prints. `job` completes "helm could not …". */
  async run(program: Program, args: readonly string[], job: string, cwd?: string): Promise<string> {
    const [verb, ...rest] = args
    const exit =
      (await this.#launch(program, args, cwd)) ??
      (program === 'kustomize' &&
        verb === 'build' &&
        (await this.#launch('kubectl', ['kustomize', ...rest], cwd)))
    if (!exit) throw new Refusal(`To ${job}, ${program} must be on PATH. Install it: ${INSTALL[program]}`)
    if (exit.ok) return exit.stdout.toString()
    const lines = exit.stderr.split('\n').filter((line) => line.trim() && !NOISE.test(line))
    const said = causeIn(lines.join('\n'))
    throw new ProgramFailure(
      `${program} could not ${job}: ${clip(said, 2000)}`,
      (words) => words.exec(exit.stderr)?.[0],
    )
  }

  #launch(program: string, args: readonly string[], cwd: string | undefined): Promise<Exit | undefined> {
    const { env, signal } = this
    return this.#limit(() => runProgram(program, args, { env, signal, cwd, timeoutMs: MOST_MS }))
  }
}
