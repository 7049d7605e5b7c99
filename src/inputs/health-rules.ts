import { Refusal } from '../base/errors.js'
import type { HealthRule } from '../model/inputs.js'
import { documentsOf, fieldsOf, type Fields } from './yaml-list.js'

const KEYS = ['apiVersion', 'kind', 'inProgress', 'failed', 'current']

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

function ruleOf(entry: unknown, place: string): HealthRule {
  const fields = fieldsOf(entry, KEYS, place)

  const read = (key: string): string | undefined => {
    const value = fields[key] ?? ''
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
