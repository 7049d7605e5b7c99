import { Refusal } from '../base/errors.js'
import type { Goal } from '../model/goal.js'
import { describe, type Ref } from '../model/objects.js'
import { revertSpares } from '../model/reverts.js'
import {
  isCommit,
  isWorkflowRepository,
  plainBranch,
  repositoryOf,
  sameRevision,
  short,
  type Ancestry,
  type Expectation,
  type Origin,
} from '../model/revisions.js'
import { failing, pending, proved, refuted, type Check } from './check.js'

/** How a revision that was seen stands to the one that is wanted. */
export type Match = { wanted: string; observed: string } & (
  | { is: 'same' }
  /** A later commit contains the wanted one, and the request accepts that. */
  | { is: 'contained' }
  /** The same, under `revision-match: exact`. */
  | { is: 'overtaken' }
  | { is: 'reverted'; by: string }
  | { is: 'other' }
  | { is: 'unproven'; why: string }
)

export interface AncestrySource {
  readonly target: Ref
  readonly goal: Pick<Goal, 'revisionMatch'>
  readonly ancestry: Ancestry
  readonly signal: AbortSignal
}

export async function matchRevision(
  { target, ancestry, goal, signal }: AncestrySource,
  repository: string,
  wanted: string,
  observed: string,
): Promise<Match> {
  const pair = { wanted, observed }
  if (sameRevision(wanted, observed)) return { is: 'same', ...pair }
  if (!isCommit(wanted) || !isCommit(observed)) return { is: 'other', ...pair }
  const relation = await ancestry(repository, wanted, observed, signal)
  const exact = goal.revisionMatch === 'exact'
  if (relation.is === 'reverted' && !revertSpares(relation.message, wanted, describe(target)))
    return { is: 'reverted', by: relation.by, ...pair }
  if (relation.is === 'contained' || relation.is === 'reverted')
    return { is: exact ? 'overtaken' : 'contained', ...pair }
  return relation.is === 'unknown' && !exact
    ? { is: 'unproven', why: relation.why, ...pair }
    : { is: 'other', ...pair }
}

export function isAccepted({ is }: Match): boolean {
  return is === 'same' || is === 'contained'
}

export interface RevisionContext {
  /** The target, for a warning. */
  label: string
  /** What is at the revision, such as "its source". */
  where: string
  /**
   * `awaited`: others have yet to publish it. `due`: it has been pushed, but a host may serve it a moment later.
   * `over`: nothing more will come.
   */
  arrival: 'awaited' | 'due' | 'over'
  /** Absent when the source was not fetched for this run, so what was seen may be old. */
  fetch?: () => Promise<unknown>
  /** The sentence for another revision, if there is more to say than that. */
  otherwise?: string
}

const REFETCH_MS = 10_000

/** The revision policy. */
export function revisionCheck(
  match: Match,
  { label, where, arrival, fetch, otherwise }: RevisionContext,
): Check {
  const [wanted, observed] = [short(match.wanted), short(match.observed)]
  const what = `${where} has ${wanted}`
  if (match.is === 'same') return proved(what, { proves: ['revision'] })
  if (match.is === 'contained')
    return proved(what, {
      proves: ['revision'],
      warning: `${label}: ${where} is at the later commit ${observed}, which contains ${wanted}.`,
    })
  if (match.is === 'reverted') return refuted(what, revertedMessage(match), { proves: ['applied'] })
  if (match.is === 'overtaken')
    return refuted(what, `${observed} has overtaken ${wanted}, and "revision-match" is exact.`, {
      proves: ['applied'],
    })

  const awaited = `${where} to reach ${wanted} (it is at ${observed})`.trim()
  if (arrival === 'awaited' && (match.is === 'other' || !fetch))
    return pending(what, awaited, { proves: ['applied'] })
  if (match.is === 'unproven') {
    const why = `it is at ${observed}, and nothing proves that this contains ${wanted}: ${match.why}.`
    const isCertain = arrival === 'over' || (arrival === 'due' && fetch)
    return failing(what, why, {
      awaited,
      proves: ['applied'],
      result: 'unknown',
      patienceMs: isCertain ? 0 : undefined,
    })
  }
  const why = otherwise ?? `${where} is at ${observed}, and does not have ${wanted}.`
  if (arrival === 'over') return refuted(what, why, { proves: ['applied'] })
  const ask = fetch && { name: 'fetch again', send: fetch, afterMs: REFETCH_MS, backoff: 1 }
  return failing(what, `${why} Was that published where it looks?`, { awaited, proves: ['applied'], ask })
}

export function revertedMessage({ wanted, by }: Match & { is: 'reverted' }): string {
  return `${short(wanted)} was reverted by ${short(by)}, so it is not live.`
}

/** What a parent requires of a child's source, if it follows the same branch. Only Git knows which one `HEAD` is. */
export function expectationFor(
  expectations: readonly Expectation[],
  url: string,
  branch: string,
  headMatchesAny = false,
): Expectation | undefined {
  const isSame = (names: string[]): boolean =>
    names[0] === names[1] || (headMatchesAny && names.includes('HEAD'))
  return expectations.find(
    (it) => repositoryOf(it.repository) === repositoryOf(url) && isSame([it.branch, branch].map(plainBranch)),
  )
}

/** For the common slip of passing the workflow's own commit to a deploy that reads a config repository. */
export function refuseForeignCommit(origin: Origin, wanted: string, url: string): void {
  if (
    !origin.sha ||
    !origin.repository ||
    !sameRevision(wanted, origin.sha) ||
    isWorkflowRepository(url, origin)
  )
    return
  throw new Refusal(
    `"revision" is this workflow's commit in ${origin.repository}, but it reads another repository, ${url}. Pass a commit of that one.`,
  )
}
