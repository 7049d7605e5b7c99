import { randomUUID } from 'node:crypto'
import { once } from 'es-toolkit/function'
import { systemClock } from '../base/clock.js'
import { logText } from '../base/escape.js'
import { Scratch } from '../base/scratch.js'
import type { Secrets } from '../base/secrets.js'
import { Git } from '../clients/git/git.js'
import { ancestryFrom } from '../forge/ancestry.js'
import { AutoMerges } from '../forge/auto-merges.js'
import { GitHub } from '../forge/client.js'
import type { GitHubContext } from '../forge/context.js'
import { pendingMerge } from '../forge/merge.js'
import type { PullAddress } from '../forge/merging.js'
import type { ReadInput } from '../inputs/check.js'
import type { Inputs } from '../model/inputs.js'
import type { Ref } from '../model/objects.js'
import type { Selection } from '../model/request.js'
import type { SourceForge } from '../plans/write-back/sender.js'
import { Renderer } from '../render/renderer.js'
import { RenderTools } from '../render/tools.js'
import type { Pending } from '../report/github-reporter.js'
import type { ProgressView } from '../report/progress.js'
import type { Services } from '../run/run.js'
import type { Leftover, Task } from '../target/task.js'
import { openConnections, type Connections } from './connections.js'

/** What the main step leaves for the post step. */
export interface State {
  pending?: Pending
  leftovers?: Leftover[]
  autoMerges?: PullAddress[]
  /** Where the main step can be cancelled. */
  mainStep?: string
}

/** What differs between the action and the command. */
export interface Host {
  read: ReadInput
  env: NodeJS.ProcessEnv
  secrets: Secrets
  cancelled: AbortSignal
  /** Gets only text that is already redacted and safe to print. */
  print: (text: string) => void
  mintToken: (audience: string) => Promise<string>
  save: (state: State) => void
  /** In place of the log's lines of progress. */
  progress?: ProgressView
  /** In place of the targets that the inputs name. */
  findTargets?: (task: Task, selection: Selection) => Promise<Ref[]>
}

export function logTo(host: Host): (line: string) => void {
  return (line) => host.print(logText(host.secrets.redactMessage(line)))
}

/** Aborts on the runner's SIGINT or SIGTERM, which leave a few seconds to finish in. */
export function cancellation(): AbortController {
  const controller = new AbortController()
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => controller.abort())
  // Nobody may be reading any more, which must not cut the cleaning up short.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {})
  return controller
}

export function githubFor(host: Host, context: GitHubContext, token: string | undefined): GitHub {
  const chosen = token ?? host.env.GITHUB_TOKEN
  host.secrets.addCredential(chosen)
  return new GitHub(context, chosen)
}

/** The ways to a config repository. Each token goes to one origin, whatever URL the cluster names. */
export function openSources(
  host: Host,
  { sourceHost, sourceToken, githubToken = host.env.GITHUB_TOKEN }: Inputs,
  context: GitHubContext,
  signal: AbortSignal,
): { git: Git; github: GitHub } {
  const { env, secrets } = host
  const home = new URL(context.serverUrl).origin
  const given = { origin: sourceHost ?? home, token: sourceToken, input: 'source-token' }
  const own = { origin: home, token: githubToken, input: 'github-token' }
  const credentials = sourceToken ? [given, own] : [own, given]
  secrets.addCredential(sourceToken)
  return {
    git: new Git(
      credentials,
      { env, signal, clock: systemClock, scratch: new Scratch(env, signal) },
      secrets,
    ),
    github: githubFor(host, context, credentials.find(({ origin }) => origin === home)?.token),
  }
}

export function openServices(
  host: Host,
  inputs: Inputs,
  context: GitHubContext,
  signal: AbortSignal,
): Services & Connections & SourceForge {
  const { env, secrets, mintToken } = host
  secrets.learnFromEnvironment(env)
  const { git, github } = openSources(host, inputs, context, signal)
  return {
    ...openConnections(inputs, { env, secrets, signal, mintToken, clock: systemClock }),
    secrets,
    clock: systemClock,
    cancelled: host.cancelled,
    origin: context,

    git,
    renderer: new Renderer(new RenderTools(git, new Scratch(env, signal), env, signal), secrets),
    sourceGitHub: github,
    autoMerges: new AutoMerges(github, (autoMerges) => host.save({ autoMerges })),
    ancestry: ancestryFrom(github, git.relation),
    pendingMerge: once(() => pendingMerge(githubFor(host, context, inputs.githubToken))),
    newId: randomUUID,
    log: logTo(host),
    saveLeftovers: (leftovers) => {
      if (inputs.onCancel === 'terminate') host.save({ leftovers })
    },
  }
}
