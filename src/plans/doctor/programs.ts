import { withoutInputs } from '../../base/environment.js'
import { runProgram } from '../../base/program.js'
import type { Finding } from '../../model/checkup.js'
import { INSTALL } from '../../render/programs.js'
import type { Program } from '../../target/needs.js'

const WHERE: Record<Program, string> = {
  git: 'https://git-scm.com/downloads',
  ...INSTALL,
}
/** The first that is installed counts. */
const COMMANDS: Record<Program, [string, ...string[]][]> = {
  git: [['git', '--version']],
  kustomize: [
    ['kustomize', 'version'],
    ['kubectl', 'version', '--client'],
  ],
  helm: [['helm', 'version', '--short']],
  flux: [['flux', '--version']],
}

/** `needed` are those that a diff of the targets would run. */
export function examinePrograms(
  needed: ReadonlySet<Program>,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<Finding[]> {
  const examine = async (what: Program): Promise<Finding> => {
    for (const [program, ...args] of COMMANDS[what]) {
      const exit = await runProgram(program, args, { env: withoutInputs(env), signal })
      if (exit && !exit.ok)
        return {
          what,
          is: needed.has(what) ? 'limited' : 'skipped',
          detail: `${program} does not run: ${exit.stderr}`,
        }
      const version = exit?.stdout
        .toString()
        .match(/\d+\.\d+\.\d+/g)
        ?.at(program === what ? 0 : -1)
      if (exit)
        return {
          what,
          is: 'ok',
          detail: `${version ?? 'installed'}${program === what ? '' : `, in ${program}`}`,
        }
    }
    return needed.has(what)
      ? { what, is: 'limited', detail: `not on PATH, and "diff" needs it: ${WHERE[what]}` }
      : { what, is: 'skipped', detail: 'not on PATH, and no target needs it' }
  }
  return Promise.all((Object.keys(COMMANDS) as Program[]).map(examine))
}
