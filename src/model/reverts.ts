import { sameRevision } from './revisions.js'

export interface LoggedCommit {
  commit: string
  parents: string[]
  message: string
}

/** As `git revert` and the hosts' buttons write it. A squash keeps the line, and may indent it. */
const REVERTS = /This reverts (?:merge )?commit ([0-9a-f]{7,64})/g

/**
 * The commit among `later` that says it reverts `wanted`, or the merge that brought it in,
 * and that has not been reverted in its turn.
 */
export function revertOf(wanted: string, later: readonly LoggedCommit[]): LoggedCommit | undefined {
  const byId = new Map(later.map((it) => [it.commit, it]))
  const claims = later.flatMap((by) =>
    [...by.message.matchAll(REVERTS)].map(([, undone = '']) => ({ by, undone })),
  )

  const descendsFrom = (ancestor: string, start: string): boolean => {
    const reached = new Set([start])
    for (const commit of reached) {
      if (sameRevision(commit, ancestor)) return true
      for (const parent of byId.get(commit)?.parents ?? []) reached.add(parent)
    }
    return false
  }
  const covers = (undone: string, commit: string): boolean => {
    if (sameRevision(undone, commit)) return true
    const [mainline = '', ...merged] = later.find((it) => sameRevision(it.commit, undone))?.parents ?? []
    return merged.some((side) => descendsFrom(commit, side)) && !descendsFrom(commit, mainline)
  }
  const standingRevertOf = (commit: string): LoggedCommit | undefined =>
    claims.find(
      ({ by, undone }) => by.commit !== commit && covers(undone, commit) && !standingRevertOf(by.commit),
    )?.by
  return standingRevertOf(wanted)
}

/** The trailer of a revert that takes a commit away from some of its targets, and leaves it to the others. */
export const ONLY_FOR = 'Gitops-Sync-Only-For'

export function revertSpares(message: string, label: string): boolean {
  const named = [...message.matchAll(new RegExp(`${ONLY_FOR}: (.*\\S)`, 'g'))].map(([, it]) => it)
  return named.length > 0 && !named.includes(label)
}
