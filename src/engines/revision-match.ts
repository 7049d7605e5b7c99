import {
  isCommit,
  isWorkflowRepository,
  repositoryOf,
  sameRevision,
  short,
  type Expectation,
} from '../model/revisions.js'
import type { Task } from './task.js'

export type Match =
  | { is: 'same' }
  /** A later commit contains the wanted one, and the request accepts that. */
  | { is: 'contained' }
  /** The same, under `revision-match: exact`. */
  | { is: 'overtaken' }
  | { is: 'other' }
  | { is: 'unproven'; why: string }

/** What a parent requires of a child's source, if it follows the same branch. Only Git knows which one `HEAD` is. */
export function expectationFor(
  task: Task,
  url: string,
  branch: string,
  headMatchesAny = false,
): Expectation | undefined {
  const plain = (name: string): string => name.replace(/^refs\/heads\//, '') || 'HEAD'
  const isSame = (names: string[]): boolean =>
    names[0] === names[1] || (headMatchesAny && names.includes('HEAD'))
  return task.expectations.find(
    (it) => repositoryOf(it.repository) === repositoryOf(url) && isSame([it.branch, branch].map(plain)),
  )
}

export async function matchRevision(
  task: Task,
  repository: string,
  wanted: string,
  observed: string,
): Promise<Match> {
  if (sameRevision(wanted, observed)) return { is: 'same' }
  if (!isCommit(wanted) || !isCommit(observed)) return { is: 'other' }
  const relation = await task.ancestry(repository, wanted, observed, task.signal)
  const exact = task.request.revisionMatch === 'exact'
  if (relation.is === 'contained') return { is: exact ? 'overtaken' : 'contained' }
  return relation.is === 'unknown' && !exact ? { is: 'unproven', why: relation.why } : { is: 'other' }
}

export function overtakenMessage(wanted: string, observed: string): string {
  return `${short(observed)} has overtaken ${short(wanted)}, and "revision-match" is exact.`
}

export function unprovenMessage(wanted: string, observed: string, why: string): string {
  return `it is at ${short(observed)}, and nothing proves that this contains ${short(wanted)}: ${why}.`
}

/** For the common slip of passing the workflow's own commit to a deploy that reads a config repository. */
export function foreignCommitMessage({ origin }: Task, wanted: string, url: string): string | undefined {
  if (
    !origin.sha ||
    !origin.repository ||
    !sameRevision(wanted, origin.sha) ||
    isWorkflowRepository(url, origin)
  )
    return undefined
  return `"revision" is this workflow's commit in ${origin.repository}, but it reads another repository, ${url}. Pass a commit of that one.`
}
