import { structuredPatch } from 'diff'
import { uniq } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { textToEdit } from '../../edit/files.js'
import type { Branch } from '../../clients/git/repository.js'
import { short } from '../../model/revisions.js'
import type { Change } from './message.js'

/** One change to a file, which can be made to any version of it. */
export interface Rewrite {
  file: string
  apply: (text: string) => string
}

/** A commit that is yet to be pushed. */
export interface Draft {
  branch: Branch
  commit: string
  message: string
  diff: string
  rewrites: Rewrite[]
  changes: Change[]
}

export async function textAt({ repository }: Branch, commit: string, file: string): Promise<string> {
  const bytes = await repository.read(commit, file)
  if (!bytes) throw new Refusal(`${short(commit)} of ${repository.remote.url} has no file ${file}.`)
  return textToEdit(bytes, file)
}

/** Undefined if the rewrites change nothing. */
export async function commitOn(
  branch: Branch,
  parent: string,
  rewrites: readonly Rewrite[],
  message: string,
): Promise<{ commit: string; diff: string } | undefined> {
  const files = new Map<string, string>()
  const diffs: string[] = []
  for (const file of uniq(rewrites.map((it) => it.file))) {
    const before = await textAt(branch, parent, file)
    const after = rewrites.reduce((text, it) => (it.file === file ? it.apply(text) : text), before)
    if (after === before) continue
    files.set(file, after)
    diffs.push(diffOf(file, before, after))
  }
  if (files.size === 0) return undefined
  return { commit: await branch.repository.commit({ parent, files, message }), diff: diffs.join('\n') }
}

/** Without the lines around, where a values file may hold a password. */
function diffOf(file: string, before: string, after: string): string {
  const { hunks } = structuredPatch('', '', before, after, '', '', { context: 0 })
  const lines = hunks.flatMap((it) => [
    `@@ -${it.oldStart},${it.oldLines} +${it.newStart},${it.newLines} @@`,
    ...it.lines.map((line) => line.trimEnd()),
  ])
  return [`--- a/${file}`, `+++ b/${file}`, ...lines].join('\n')
}
