import { Refusal } from '../../base/errors.js'
import type { RevisionInput } from '../../model/inputs.js'
import { describe } from '../../model/objects.js'
import {
  isCommit,
  isFullCommit,
  isWorkflowRepository,
  repositoryOf,
  sameRevision,
  short,
  type Origin,
} from '../../model/revisions.js'
import type { Task, Caller, Lineage } from '../../target/task.js'
import { expectationFor, matchRevision, refuseForeignCommit, type Match } from '../../verdict/revision.js'
import {
  isAutomated,
  isGit,
  revisionsIn,
  sourcesOf,
  tipOf,
  type Application,
  type Source,
} from './application.js'
import { revisionsAskedIn } from './operation-memory.js'
import { declaredSourcesOf } from './source.js'

/** For each source, the revision that must end up live. Undefined: its tip. */
export type Pins = readonly (string | undefined)[]

const EXACT_VERSION = /^v?\d+\.\d+\.\d+\S*$/
const WORST_FIRST: Match['is'][] = ['reverted', 'overtaken', 'other', 'unproven', 'contained']

export function pinsFor(task: Caller & Lineage, app: Application, headMatchesAny = false): Pins {
  const sources = declaredSourcesOf(app)
  const pins = sources.map((source) =>
    isGit(source)
      ? expectationFor(task.goal.commits, source.repoURL, source.targetRevision ?? '', headMatchesAny)?.commit
      : undefined,
  )
  const bareFirst = task.goal.revisions.toSorted(
    (a, b) => Number(Boolean(a.source)) - Number(Boolean(b.source)),
  )
  for (const input of bareFirst) {
    for (const source of addressed(task, sources, input)) {
      if (!isGit(source) && isFullCommit(input.revision)) {
        throw new Refusal(
          `"revision" is a commit, but ${source.chart ?? source.repoURL} is not in Git. Pass its version.`,
        )
      }
      pins[sources.indexOf(source)] = input.revision
    }
  }
  return pins
}

function addressed(
  { origin }: Caller,
  sources: Source[],
  { source: key, revision }: RevisionInput,
): Source[] {
  const choices = sources
    .map((source, index) => `${index + 1} (${source.name ?? source.chart ?? source.repoURL})`)
    .join(', ')
  if (key) {
    const named = sources.filter(
      (source, index) =>
        [String(index + 1), source.name, source.ref, source.chart].includes(key) ||
        `/${repositoryOf(source.repoURL)}`.endsWith(`/${repositoryOf(key)}`),
    )
    if (named.length > 0) return named
    throw new Refusal(`"revision" names the source "${key}", but its sources are ${choices}.`)
  }
  if (sources.length === 1) return sources
  const git = isCommit(revision) ? sources.filter(isGit) : []
  const own = git.filter((source) => isWorkflowRepository(source.repoURL, origin))
  if (own.length > 0) return own
  if (new Set(git.map((source) => repositoryOf(source.repoURL))).size === 1) return git
  throw new Refusal(
    `it has several sources, so write "revision" as source=revision. Its sources are ${choices}.`,
  )
}

/** After a refresh, since a mirror of the workflow's repository has the same commit at its tip. */
export function refuseForeignPins(origin: Origin, app: Application, pins: Pins): void {
  for (const [index, { repoURL }] of sourcesOf(app).entries()) {
    const pin = pins[index]
    if (pin && !sameRevision(pin, tipOf(app)[index] ?? '')) refuseForeignCommit(origin, pin, repoURL)
  }
}

/** For an Application that something else syncs to what its sources follow. argocd-server refuses these pins too. */
export function refuseUnreachablePins(
  app: Application,
  pins: Pins,
  holder: 'auto-sync' | 'its RollingSync',
): void {
  for (const [index, source] of sourcesOf(app).entries()) {
    const [pin, follows] = [pins[index], source.targetRevision || 'HEAD']
    if (!pin || sameRevision(pin, follows)) continue
    const mayReach = isGit(source) ? isCommit(pin) && !isFullCommit(follows) : !EXACT_VERSION.test(follows)
    if (mayReach) continue
    const or = holder === 'auto-sync' ? ', or run "suspend" first' : ''
    throw new Refusal(
      `${holder} holds it at "${follows}", so it cannot be pinned to "${pin}". Change targetRevision${or}.`,
    )
  }
}

/** A pin that only repeats the branch or tag that the source follows asks for its tip. */
export function withoutBranches(app: Application, pins: Pins): Pins {
  const sources = sourcesOf(app)
  return pins.map((pin, index) => {
    const { targetRevision, chart } = sources[index] ?? {}
    if (pin !== (targetRevision || 'HEAD')) return pin
    return isFullCommit(pin) || (chart && EXACT_VERSION.test(pin)) ? pin : undefined
  })
}

/** Argo CD reports commits, so a tag is known to be live only through the operation that resolved it. */
function withResolvedTags(app: Application, pins: Pins): Pins {
  const state = app.status?.operationState
  const [asked, resolved] = [revisionsAskedIn(state?.operation), revisionsIn(state?.syncResult)]
  // A commit resolves to itself, whatever an operation that has inherited it from the last one then syncs.
  return pins.map((pin, index) =>
    pin !== undefined && !isFullCommit(pin) && pin === asked[index] ? (resolved[index] ?? pin) : pin,
  )
}

/** The worst match among the sources. */
export async function matchPins(
  task: Task,
  app: Application,
  pins: Pins,
  observed: readonly string[],
): Promise<Match> {
  const resolved = withResolvedTags(app, pins)
  const matching = sourcesOf(app).map(async (source, index): Promise<Match> => {
    const seen = observed[index] ?? ''
    const wanted = resolved[index] ?? seen
    const match = await matchRevision(task, source.repoURL, wanted, seen)
    const pin = pins[index]
    if (pin && !isCommit(pin) && isGit(source)) {
      const { role } = task.settings
      if (match.is === 'same' && pin !== wanted && role !== 'deploy')
        task.warn(
          `"${pin}" was ${short(wanted)} when ${describe(task.target)} was synced to it, and may have moved since.`,
        )
      if (match.is === 'other' && pin === wanted && (isAutomated(app) || role === 'inspect'))
        return { is: 'unproven', why: 'Argo CD reports commits, so pass the commit', wanted, observed: seen }
    }
    return match
  })
  const matches = await Promise.all(matching)
  return (
    WORST_FIRST.flatMap((is) => matches.filter((match) => match.is === is))[0] ?? {
      is: 'same',
      wanted: '',
      observed: '',
    }
  )
}

export function wantedPins({ task, now }: { task: Task; now: Application }): Pins {
  return withoutBranches(now, pinsFor(task, now))
}
