import { existsSync, readFileSync, statSync } from 'node:fs'
import { Refusal } from '../base/errors.js'
import { decode, didYouMean } from '../base/text.js'
import type { HealthRule } from '../model/inputs.js'
import { parseDocuments } from '../render/kubectl-yaml.js'

const KEYS = ['apiVersion', 'kind', 'inProgress', 'failed', 'current']
const MOST_BYTES = 1024 * 1024

type Fields = Record<string, unknown>

/** YAML, or a file's path. A list of rules, alone or where a Kustomization has it. */
export function parseHealthRules(text: string): HealthRule[] {
  if (!text) return []
  const entries = documentsOf(text).flatMap((document) => {
    const { spec, healthCheckExprs } = document as Fields
    return healthCheckExprs ?? (spec as Fields | undefined)?.healthCheckExprs ?? document
  })
  const rules = entries.map((entry, index) => ruleOf(entry, `entry ${index + 1}`))
  const subjects = rules.map(({ group, kind }) => `${kind ?? 'every kind'} of ${group || 'the core group'}`)
  const repeated = subjects.find((subject, index) => subjects.indexOf(subject) !== index)
  if (repeated) throw new Refusal(`has two rules for ${repeated}.`)
  return rules
}

function documentsOf(text: string): unknown[] {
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

/** An input is trimmed, so an indented list loses the indent of its first line alone. */
function realigned(text: string): string {
  const indent = /^- .*\r?\n(?:\s*\n)*( *) {2}\w/.exec(text)?.[1] ?? ''
  return indent + text
}

function ruleOf(entry: unknown, place: string): HealthRule {
  if (typeof entry !== 'object' || entry === null || Array.isArray(entry))
    throw new Refusal(`takes a list of mappings with ${KEYS.join(', ')}, and ${place} is not one.`)
  const unknown = Object.keys(entry).find((key) => !KEYS.includes(key))
  if (unknown) throw new Refusal(`has the unknown key "${unknown}" in ${place}.${didYouMean(unknown, KEYS)}`)
  const read = (key: string): string | undefined => {
    const value = (entry as Fields)[key] ?? ''
    // YAML reads the expression `true` as a boolean.
    if (typeof value === 'string' || typeof value === 'boolean') return String(value).trim() || undefined
    throw new Refusal(`needs text for "${key}" in ${place}. Put the value in quotes.`)
  }
  const [apiVersion, kind, inProgress, failed, current] = KEYS.map(read)
  if (!apiVersion || !current)
    throw new Refusal(`needs "${apiVersion ? 'current' : 'apiVersion'}" in ${place}.`)
  const [matched, group = ''] = /^(?:([a-z0-9.-]+)\/)?v\d\w*$/.exec(apiVersion) ?? []
  if (!matched) throw new Refusal(`needs group/version as "apiVersion" in ${place}, not "${apiVersion}".`)
  return { group, kind, inProgress, failed, current }
}
