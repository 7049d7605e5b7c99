import { existsSync } from 'node:fs'
import { isPlainObject } from 'es-toolkit/predicate'
import { Refusal } from '../base/errors.js'
import { oneLine } from '../base/escape.js'
import { imageName } from '../model/images.js'
import type { OverrideName, RevisionInput, RollbackTarget } from '../model/inputs.js'
import { parseDocuments } from '../render/kubectl-yaml.js'
import { assignments, choice, duration, lines, list } from './parsers.js'

const MOST_REASON = 500

export function parseRevisions(text: string): RevisionInput[] {
  if (text.toLowerCase() === 'auto') return []
  const revisions = lines(text).map((line): RevisionInput => {
    const [, source, revision] = /^(?:([^=]+?)\s*=\s*)?([^\s=]+)$/.exec(line) ?? []
    if (!revision) throw new Refusal(`takes a revision, or source=revision lines, not "${line}".`)
    return { source, revision: /^[0-9a-f]{40}$/i.test(revision) ? revision.toLowerCase() : revision }
  })
  if (revisions.length === 0 || revisions.filter(({ source }) => !source).length > 1) {
    throw new Refusal('takes one revision, or one source=revision on each line.')
  }
  return revisions
}

export function parsePullRequest(text: string): number {
  if (/^#?[1-9]\d{0,8}$/.test(text)) return Number(text.replace('#', ''))
  throw new Refusal(`takes a number such as 42, not "${text}".`)
}

export function parseSoak(text: string): number | 'auto' {
  return text.toLowerCase() === 'auto' ? 'auto' : duration({ least: '0s', most: '5d' })(text)
}

export function parseUndoing(text: string): boolean | 'all' {
  const word = choice(['true', 'false', 'all'])(text)
  return word === 'all' ? word : word === 'true'
}

/** To bash, the CR of a Windows line end is part of a word. */
export function parseScript(text: string): string | undefined {
  return text.replaceAll('\r\n', '\n') || undefined
}

export function parseReason(text: string): string | undefined {
  if (text.length > MOST_REASON) throw new Refusal(`takes at most ${MOST_REASON} characters.`)
  return oneLine(text) || undefined
}

/** A preview's variables are filled in later. */
export function parseExpectedImage(text: string): string {
  if (/^\w[\w.:/-]*(:\w[\w.-]*|@\w+:[0-9a-f]+)$/.test(text.replace(/\$\{\w+\}/g, 'x'))) return text
  throw new Refusal(`takes name:tag or name@digest, not "${text}".`)
}

export function parseUnset(text: string): (OverrideName | 'all')[] {
  return lines(text).map((line, index) => {
    if (line.toLowerCase() === 'all') return 'all'
    const [, image] = /^images?\s+([\w.:/@=-]+)$/i.exec(line) ?? []
    if (image) return { kind: 'image', name: imageName(image.split('=')[0] ?? '') }
    const [, name] = /^parameters?\s+([^\s=]+)$/i.exec(line) ?? []
    if (name) return { kind: 'parameter', name }
    // Not quoted, since it may have been copied from "parameters" with its value.
    throw new Refusal(
      `takes "image NAME", "parameter NAME" or "all" on each line, and entry ${index + 1} is none of these.`,
    )
  })
}

export function parseRollbackTarget(text: string): RollbackTarget {
  if (text.toLowerCase() === 'previous') return { previous: true }
  if (text.toLowerCase() === 'last-good') return { previous: true, skipsFailed: true }
  const id = /^id:\s*(\d+)$/i.exec(text)?.[1]
  if (id) return { id: Number(id) }
  if (/^\d{1,6}$/.test(text)) throw new Refusal(`is ambiguous. For a history id, write "id:${text}".`)
  return { revision: text }
}

/** A line that names a file as it stands is one path, whatever spaces it holds. */
export function parsePaths(text: string): string[] {
  const quoted = text.split(/[\r\n]+/).map((line) => (existsSync(line.trim()) ? `"${line.trim()}"` : line))
  return list(String)(quoted.join('\n'))
}

export const parseSyncOptions = list((option) => {
  if (/^\w+=\S+$/.test(option)) return option
  throw new Refusal(`takes Name=value, such as ServerSideApply=true, not "${option}".`)
})

export function parseVariables(text: string): Map<string, string> {
  const variables = assignments(text)
  const odd = [...variables.keys()].findIndex((name) => !/^[A-Za-z_]\w*$/.test(name))
  if (odd >= 0)
    throw new Refusal(`takes names of letters, digits and underscores, and entry ${odd + 1} has another.`)
  return variables
}

export const parsePruneKinds = list((spelling) => {
  if (/^(namespaces?|ns)$/i.test(spelling)) return 'Namespace'
  if (/^(persistentvolumeclaims?|pvcs?)$/i.test(spelling)) return 'PersistentVolumeClaim'
  throw new Refusal(`takes Namespace and PersistentVolumeClaim, not "${spelling}".`)
})

/** A path has no colon before a space or the end of a line, and YAML without one is no mapping. */
export function parseValues(text: string): string | string[] | undefined {
  if (!text) return undefined
  if (!/^\{|:(\s|$)/.test(text)) return parsePaths(text)
  const documents = parseDocuments(text, 'YAML').map(({ value }) => value)
  if (!documents.every(isPlainObject))
    throw new Refusal('takes a YAML mapping or paths of files, but not both.')
  return text
}

export function parseRepository(text: string): true | string | undefined {
  if (/^(false)?$/i.test(text)) return undefined
  if (/^true$/i.test(text)) return true
  if (!/^\S+\/\S+$/.test(text)) throw new Refusal('takes true, or the URL of one repository.')
  return text
}
