export type Relation =
  | { is: 'contained' }
  | { is: 'not-contained' }
  /** It is in the history, but the commit `by` has undone it. */
  | { is: 'reverted'; by: string; message: string }
  | { is: 'unknown'; why: string }

/** Whether `wanted` is in the history of `observed`. */
export type Ancestry = (
  repository: string,
  wanted: string,
  observed: string,
  signal: AbortSignal,
) => Promise<Relation>

export function isCommit(revision: string): boolean {
  return /^[0-9a-f]{7,64}$/.test(revision)
}

export function isFullCommit(revision: string): boolean {
  return /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(revision)
}

export function sameRevision(a: string, b: string): boolean {
  return a === b || (isCommit(a) && isCommit(b) && (a.startsWith(b) || b.startsWith(a)))
}

export function short(revision: string | undefined): string {
  return (revision || 'no revision').replace(
    /(?<![0-9a-f])([0-9a-f]{7})[0-9a-f]{33}([0-9a-f]{24})?(?![0-9a-f])/g,
    '$1',
  )
}

/** `host/owner/name`, the same for HTTPS and SSH addresses. */
export function repositoryOf(url: string): string {
  return url
    .toLowerCase()
    .replace(/^([a-z+]+:\/\/)([^/@]*@)?([^/:]+)(:\d+)?/, '$3')
    .replace(/^[^/@]*@([^/:]+):/, '$1/')
    .replace(/(\.git)?\/*$/, '')
}

/** `other` may also be `owner/name`, on any host. GitHub takes SSH on port 443 under another name. */
/** The attempts of one run of a workflow are the same run. */
export function isSameRun(url: string | undefined, { runUrl }: Pick<Origin, 'runUrl'>): boolean {
  const runOf = (it = ''): string => it.replace(/\/attempts\/\d+$/, '')
  return Boolean(url) && runOf(url) === runOf(runUrl)
}

export function isSameRepository(url: string, other: string): boolean {
  const [own, wanted] = [url, other].map((it) => `/${repositoryOf(it).replace(/^(ssh|www)\./, '')}`)
  return /^[\w-]+\/[\w.-]+$/.test(other) ? Boolean(own?.endsWith(`${wanted}`)) : own === wanted
}

export function isWorkflowRepository(url: string, { repository }: Origin): boolean {
  return Boolean(repository) && repositoryOf(url).endsWith(`/${repository?.toLowerCase()}`)
}

/** Who started the run, and from what. */
export interface Origin {
  actor: string
  runUrl?: string
  /** The name of the run's workflow. */
  workflow?: string
  /** `owner/name` */
  repository?: string
  sha?: string
}

/** A child that follows this branch of this repository must reach this commit. */
export interface Expectation {
  repository: string
  branch: string
  commit: string
  /** It is not enough that the source has the commit: what runs must provably come from it. */
  isStrict?: boolean
}

/** One spelling for a branch. */
export function plainBranch(name: string): string {
  return name.replace(/^refs\/heads\//, '') || 'HEAD'
}
