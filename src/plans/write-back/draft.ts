import { structuredPatch } from 'diff'
import { groupBy } from 'es-toolkit/array'
import { textToEdit } from '../../edit/files.js'
import type { Branch } from '../../clients/git/repository.js'
import type { Change } from './message.js'

/** One change to a file, which can be made to any version of it. Undefined stands for no file. */
export interface Rewrite {
  file: string
  apply: (text: string | undefined) => string | undefined
}

/** A commit that is yet to be pushed. */
export interface Draft {
  branch: Branch
  parent: string
  commit: string
  /** Those that it changes. */
  files: string[]
  message: string
  diff: string
  rewrites: Rewrite[]
  changes: Change[]
  /** Throws if a suspension or a sync window would keep it from being deployed now. */
  refuseIfHeld?: () => Promise<unknown>
}

/** Undefined if the commit has no such file. */
export async function textAt(
  { repository }: Branch,
  commit: string,
  file: string,
): Promise<string | undefined> {
  const bytes = await repository.read(commit, file)
  return bytes && textToEdit(bytes, file)
}

/** Undefined if the rewrites change nothing. */
export async function draftOn(
  branch: Branch,
  parent: string,
  { rewrites, message, changes }: Pick<Draft, 'rewrites' | 'message' | 'changes'>,
): Promise<Draft | undefined> {
  const files = new Map<string, string | undefined>()
  const diffs: string[] = []
  for (const [file, own] of Object.entries(groupBy(rewrites, (it) => it.file))) {
    const before = await textAt(branch, parent, file)
    const after = own.reduce((text, { apply }) => apply(text), before)
    if (after === before) continue
    files.set(file, after)
    diffs.push(diffOf(file, before, after))
  }
  if (files.size === 0) return undefined
  const commit = await branch.repository.commit({ parent, files, message })
  return {
    branch,
    parent,
    commit,
    files: [...files.keys()],
    diff: diffs.join('\n'),
    rewrites,
    message,
    changes,
  }
}

/** What else a commit moves is known only once it has been rendered. */
export async function reworded(draft: Draft, message: string): Promise<Draft> {
  if (message === draft.message) return draft
  return (await draftOn(draft.branch, draft.parent, { ...draft, message })) ?? draft
}

/** Without the lines around, where a values file may hold a password. */
function diffOf(file: string, before: string | undefined, after: string | undefined): string {
  const { hunks } = structuredPatch('', '', before ?? '', after ?? '', '', '', { context: 0 })
  const lines = hunks.flatMap((it) => [
    `@@ -${it.oldStart},${it.oldLines} +${it.newStart},${it.newLines} @@`,
    ...it.lines.map((line) => line.trimEnd()),
  ])
  const nameOf = (side: string, text: string | undefined): string =>
    text === undefined ? '/dev/null' : `${side}/${file}`
  return [`--- ${nameOf('a', before)}`, `+++ ${nameOf('b', after)}`, ...lines].join('\n')
}
