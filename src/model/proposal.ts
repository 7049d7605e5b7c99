import { isSameRepository } from './revisions.js'

/** What follows one of these branches of the repository goes to another revision. A chart moves in the same way. */
export interface Move {
  /** An address, or `owner/name` on any host. */
  url: string
  /** With `HEAD`, if that is the same branch. */
  from: string[]
  to: string
}

/** What merging a pull request, or a group of the merge queue, does to its base branch. */
export interface PendingMerge extends Omit<Move, 'to'> {
  /** Undefined while GitHub has not made the merge commit of the pull request's head. */
  commit(): Promise<string | undefined>
}

/** What a diff compares the cluster with. With no move, each source goes to the tip of what it follows. */
export type Proposal = readonly Move[]

type Followed = Record<'url' | 'revision', string>

export function movedTo(proposal: Proposal, { url, revision }: Followed): string | undefined {
  const plain = (name: string): string => name.replace(/^refs\/heads\//, '') || 'HEAD'
  const isSame = ({ url: own, from }: Move): boolean =>
    isSameRepository(url, own) && from.map(plain).includes(plain(revision))
  return proposal.findLast(isSame)?.to
}

/** Where a source will be. `deployed` is where it is now, if it still follows what it did. */
export function revisionUnder(proposal: Proposal, follows: Followed, deployed: string | undefined): string {
  return movedTo(proposal, follows) ?? (proposal.length > 0 ? deployed : undefined) ?? follows.revision
}

/** A chart's version or digest, and so neither a commit nor a branch. */
export function isVersion(revision: string): boolean {
  return /^(v?\d+\.|[~^<>=*]|sha256:)/.test(revision)
}
