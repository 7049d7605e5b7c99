import { Refusal } from '../base/errors.js'
import { parseImage } from './images.js'
import type { ImageOverride, RollbackTarget } from './inputs.js'
import { isCommit, sameRevision } from './revisions.js'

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

/**
 * The trailer of a revert that takes a commit away from some of its targets, and leaves it to the others.
 * Where one revert undoes several commits, each line ends with the one that it is about, in parentheses.
 */
export const ONLY_FOR = 'Gitops-Sync-Only-For'

export function revertSpares(message: string, commit: string, label: string): boolean {
  const lines = [...message.matchAll(new RegExp(`${ONLY_FOR}: (.*?\\S)(?: \\(([0-9a-f]+)\\))?\\s*$`, 'gm'))]
  const named = lines.filter(([, , about = commit]) => sameRevision(about, commit)).map(([, it]) => it)
  return named.length > 0 && !named.includes(label)
}

/** What `rollback-to` means with `write-back`. With neither field, the last deploy is undone. */
export function goalOfRevert(target: RollbackTarget): { commit?: string; images?: ImageOverride[] } {
  if ('previous' in target && !target.skipsFailed) return {}
  const text = 'revision' in target ? target.revision : ''
  if (isCommit(text.toLowerCase())) return { commit: text.toLowerCase() }
  if (!/[:@]/.test(text))
    throw new Refusal('takes an image or the commit of a deploy when it goes with "write-back".')
  return {
    images: text
      .split(/[\s,]+/)
      .filter(Boolean)
      .map(parseImage),
  }
}
