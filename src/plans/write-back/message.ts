import { uniq } from 'es-toolkit/array'
import { attempt } from 'es-toolkit/util'
import { oneLine } from '../../base/escape.js'
import { count, joinNames } from '../../base/text.js'
import { isFullCommit } from '../../model/revisions.js'

/** What a commit does for one target. Its message holds this, so that a later run can take it back. */
export interface Change {
  target: string
  scope: string
  /** The images that it replaces, and those that it sets. */
  from: string[]
  to: string[]
  /** As `write-to` spells them. */
  places: string[]
  /** The commit that has the old values. */
  base: string
}

export interface Wording {
  /** In place of the first line. */
  commitMessage?: string
  runUrl?: string
}

export const TRAILER = 'Gitops-Sync-Change'

export function deployMessage(changes: readonly Change[], { commitMessage, runUrl }: Wording): string {
  const subject = commitMessage ?? `Deploy ${imagesIn(changes)} to ${namesIn(changes)}`
  const trailers = changes.map((change) => `${TRAILER}: ${JSON.stringify(change)}`)
  return paragraphs([subject], changes.map(lineOf), runUrl ? [`Run: ${runUrl}`] : [], trailers)
}

/** `changes` are the revert's own. The lines that name `reverted` are those of `git revert`. */
export function revertMessage(
  changes: readonly Change[],
  reverted: readonly string[],
  trailers: readonly string[],
  { commitMessage, runUrl }: Wording,
): string {
  return paragraphs(
    [commitMessage ?? `Revert ${namesIn(changes)} to ${imagesIn(changes) || 'what it had before'}`],
    changes.map(lineOf),
    reverted.map((commit) => `This reverts commit ${commit}.`),
    runUrl ? [`Run: ${runUrl}`] : [],
    trailers,
  )
}

/** A squash may indent the trailers, or join those of several commits. */
export function changesIn(message: string): Change[] {
  return [...message.matchAll(new RegExp(`^\\s*${TRAILER}: (.*)$`, 'gm'))]
    .map(([, text = '']) => attempt(() => JSON.parse(text) as unknown)[1])
    .filter(isChange)
}

function isChange(value: unknown): value is Change {
  const { target, scope, from, to, places, base } = (value ?? {}) as Record<string, unknown>
  const areTexts = (list: unknown): boolean =>
    Array.isArray(list) && list.every((it) => typeof it === 'string')
  return [[target, scope, base], from, to, places].every(areTexts) && isFullCommit(base as string)
}

function lineOf({ target, from, to }: Change): string {
  return oneLine(`${target}: ${from.join(', ') || 'unknown'} -> ${to.join(', ') || 'unknown'}`)
}

function imagesIn(changes: readonly Change[]): string {
  const images = uniq(changes.flatMap(({ to }) => to))
  return images.length > 1 ? count(images.length, 'image') : images.join()
}

function namesIn(changes: readonly Change[]): string {
  return joinNames(uniq(changes.map(({ target }) => target.replace(/.*[ /]/, ''))), 3)
}

function paragraphs(...all: (readonly string[])[]): string {
  return `${all.flatMap((lines) => uniq(lines).join('\n') || []).join('\n\n')}\n`
}
