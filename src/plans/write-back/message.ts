import { posix } from 'node:path'
import { compact, uniq } from 'es-toolkit/array'
import { attempt } from 'es-toolkit/util'
import { oneLine } from '../../base/escape.js'
import { count, joinNames } from '../../base/text.js'
import { APPLICATION } from '../../model/kinds.js'
import { isFullCommit, type Origin } from '../../model/revisions.js'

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
  /** `write-to` named the places, and so consented to all that moves with them, in a revert too. */
  isGiven?: true
  /** Only within the run that made it, which may have namesakes in several clusters. The trailer leaves it out. */
  targetId?: string
}

export interface Wording extends Pick<Origin, 'runUrl' | 'workflow'> {
  /** In place of the first line. */
  commitMessage?: string
}

export const TRAILER = 'Gitops-Sync-Change'

export function deployMessage(
  wording: Wording,
  changes: readonly Change[],
  sideEffects: readonly string[],
): string {
  const subject = wording.commitMessage ?? `Deploy ${imagesIn(changes)} to ${namesIn(changes)}`
  const trailers = changes.map(
    (change) => `${TRAILER}: ${JSON.stringify({ ...change, targetId: undefined })}`,
  )
  return paragraphs([subject], changes.map(lineOf), alsoMoves(sideEffects), runOf(wording), trailers)
}

/** `changes` are the revert's own. The lines that name `reverted` are those of `git revert`. */
export function revertMessage(
  wording: Wording,
  changes: readonly Change[],
  sideEffects: readonly string[],
  { reverted = [], trailers = [] }: { reverted?: readonly string[]; trailers?: readonly string[] } = {},
): string {
  return paragraphs(
    [wording.commitMessage ?? `Revert ${namesIn(changes)} to ${imagesIn(changes) || 'what it had before'}`],
    changes.map(lineOf),
    alsoMoves(sideEffects),
    reverted.map((commit) => `This reverts commit ${commit}.`),
    runOf(wording),
    trailers,
  )
}

/** Whether a step made the commit, as a deploy or as a revert. */
export function isOfAStep(message: string): boolean {
  return changesIn(message).length > 0 || /^Run: \S+\/actions\/runs\/\d+$/m.test(message)
}

/** Whether a commit was made by a run of this workflow that started before this one. */
export function isOfEarlierRun(message: string, { runUrl = '', workflow }: Wording): boolean {
  const partsOf = (url: string): string[] => /^(.*\/runs\/)(\d+)/.exec(url)?.slice(1) ?? []
  const [home, own] = partsOf(runUrl)
  const runs = runUrlsIn(message).map(partsOf)
  return (
    runs.length > 0 &&
    runs.every(([repository, id]) => repository === home && Number(id) < Number(own)) &&
    valuesIn(message, 'Workflow').every((it) => it === workflow)
  )
}

export function runUrlsIn(message: string): string[] {
  return valuesIn(message, 'Run')
}

function valuesIn(message: string, name: string): string[] {
  return [...message.matchAll(new RegExp(`^\\s*${name}: (.*\\S)`, 'gm'))].map(([, it = '']) => it)
}

function runOf({ runUrl, workflow }: Wording): string[] {
  return runUrl ? compact([`Run: ${runUrl}`, workflow && `Workflow: ${workflow}`]) : []
}

function alsoMoves(sideEffects: readonly string[]): string[] {
  return sideEffects.map((it) => `Also moves ${it}`)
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
  return joinNames(uniq(changes.map(nameOf)), 3)
}

/** An Application's name tells its environment. A Flux object has the same name in each, and is told by its folder. */
function nameOf({ target, scope }: Change): string {
  const [kind, name = ''] = target.split(' ')
  if (kind === APPLICATION.kind) return name.replace(/^argocd\//, '')
  const folder = posix.join('.', scope).replace(/\/$/, '')
  return name.replace(/^flux-system\//, '') + (folder === '.' ? '' : ` in ${folder}`)
}

function paragraphs(...all: (readonly string[])[]): string {
  return `${all.flatMap((lines) => uniq(lines).join('\n') || []).join('\n\n')}\n`
}
