import { existsSync, readFileSync, statSync } from 'node:fs'
import { Refusal } from '../base/errors.js'
import { decode, didYouMean } from '../base/text.js'
import { parseDocuments } from '../render/kubectl-yaml.js'

// For inputs that take a list of mappings, as YAML or as a file's path.

const MOST_BYTES = 1024 * 1024

export type Fields = Record<string, unknown>

export function documentsOf(text: string): unknown[] {
  const isPath = !/\n|: |^[[{#]/.test(text)
  if (isPath && !(existsSync(text) && statSync(text).isFile()))
    throw new Refusal(`names the file "${text}", which does not exist. Is the repository checked out?`)
  if ((isPath ? statSync(text).size : text.length) > MOST_BYTES)
    throw new Refusal('is larger than the limit of 1 MiB.')
  try {
    const yaml = isPath ? decode(readFileSync(text), text) : realigned(text)
    return parseDocuments(yaml, isPath ? text : 'line').map(({ value }) => value)
  } catch (error) {
    throw error instanceof Refusal ? new Refusal(`cannot be read: ${error.message}`) : error
  }
}

/** `where` is the entry's position, for a message. */
export function fieldsOf(entry: unknown, keys: readonly string[], where: string): Fields {
  if (typeof entry !== 'object' || entry === null || Array.isArray(entry))
    throw new Refusal(`takes a list of mappings with ${keys.join(', ')}, and ${where} is not one.`)
  const unknown = Object.keys(entry).find((key) => !keys.includes(key))
  if (unknown) throw new Refusal(`has the unknown key "${unknown}" in ${where}.${didYouMean(unknown, keys)}`)
  return entry as Fields
}

/** An input is trimmed, so an indented list loses the indent of its first line alone. */
function realigned(text: string): string {
  const [, beforeKey, beforeItem] = /^- .*\r?\n(?:\s*\n)*(?:( *) {2}\w|( *)- )/.exec(text) ?? []
  const opensList = /^- .*:\s*\n/.test(text)
  return (beforeKey ?? (opensList ? '' : beforeItem) ?? '') + text
}
