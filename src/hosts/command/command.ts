import { readFileSync, realpathSync } from 'node:fs'
import { join } from 'node:path'
import picocolors from 'picocolors'
import type { Colors } from 'picocolors/types.js'
import { messageOf, Refusal } from '../../base/errors.js'
import { Secrets } from '../../base/secrets.js'
import { mintOidcToken } from '../../forge/oidc.js'
import type { Report } from '../../model/report.js'
import { listEverything } from '../../plans/selection/everything.js'
import { emptyReport } from '../../run/dispatch.js'
import { cancellation, type Host } from '../host.js'
import { runStep } from '../step.js'
import { argumentsOf, FORMATS, inputsOf, type Arguments } from './flags.js'
import { outputOf } from './output.js'
import { inFlags } from './wording.js'

const WIDEST_HELP = 110

export async function runCommand(args: string[]): Promise<number> {
  const { stdout, stderr } = process
  const given = argumentsOf(args)
  if (given.shows === 'version') {
    print(stdout, `gitops-sync ${version()}`)
    return 0
  }
  if (given.shows === 'help' || args.length === 0) {
    const { helpFor, overview } = await import('./help.js')
    const width = Math.min(stdout.columns || WIDEST_HELP, WIDEST_HELP)
    print(given.shows ? stdout : stderr, given.operation ? helpFor(given.operation, width) : overview(width))
    return given.shows ? 0 : 1
  }

  const report = await run(args, given).catch((error: unknown) => {
    const help = ['gitops-sync', given.operation, '--help'].filter(Boolean).join(' ')
    return emptyReport('step', 'failed', `${messageOf(error)} See ${help}.`)
  })
  const format = FORMATS.find((it) => it === given.output)
  const output = outputOf(report, format, { stdout: coloursOf(stdout), stderr: coloursOf(stderr) })
  print(stderr, output.stderr)
  print(stdout, output.stdout)
  return report.result === 'succeeded' ? 0 : 1
}

/** Throws only for a mistake in the arguments. */
async function run(args: string[], { operation, output }: Arguments): Promise<Report> {
  const { env, stderr } = process
  const inputs = inputsOf(args)
  if (output !== undefined && !FORMATS.some((it) => it === output))
    throw new Refusal(`--output must be one of ${FORMATS.join(', ')}, not "${output}".`)
  const isListing =
    operation === 'status' &&
    !['targets', 'selector', 'from-repository', 'release', 'if-no-targets'].some((name) => inputs.has(name))
  if (isListing) inputs.set('if-no-targets', 'succeed')

  const secrets = new Secrets()
  const safe = (text: string): string => inFlags(secrets.redactMessage(text))
  const live =
    stderr.isTTY && env.TERM !== 'dumb'
      ? new (await import('./live.js')).LiveProgress(stderr, coloursOf(stderr), safe)
      : undefined
  const host: Host = {
    read: (name) => inputs.get(name),
    env,
    secrets,
    cancelled: cancellation().signal,
    print: (text) => (live ? live.print(inFlags(text)) : print(stderr, inFlags(text))),
    mintToken: (audience) => mintOidcToken(audience, env, secrets),
    save: () => {},
    // What `status` has found so far is the very table that follows.
    progress: live ?? (operation === 'status' ? { changed: () => {}, close: () => {} } : undefined),
    findTargets: isListing
      ? (task, selection) => listEverything(task, selection, inputs.has('kind'))
      : undefined,
  }
  return runStep(host, () => {}).finally(() => live?.close())
}

function print(stream: NodeJS.WriteStream, text: string): void {
  if (text) stream.write(`${text}\n`)
}

/** `hasColors` heeds NO_COLOR and TERM. */
function coloursOf(stream: NodeJS.WriteStream): Colors {
  return picocolors.createColors(Boolean(stream.isTTY) && stream.hasColors())
}

/** Of the package that holds the running script, which npm reaches through a link. */
function version(): string {
  const manifest = join(realpathSync(process.argv[1] ?? ''), '../../package.json')
  return (JSON.parse(readFileSync(manifest, 'utf8')) as { version: string }).version
}
