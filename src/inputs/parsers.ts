import parseDuration from 'parse-duration'
import { Refusal } from '../base/errors.js'
import { didYouMean } from '../base/text.js'

/** Parsers throw the end of a sentence that starts with the input's name. */
export type Parser<T> = (text: string) => T

export const text: Parser<string | undefined> = (value) => value || undefined

export const unlessAuto: Parser<string | undefined> = (value) =>
  value.toLowerCase() === 'auto' ? undefined : value

export function choice<const T extends string>(
  choices: readonly T[],
  aliases: Record<string, T> = {},
): Parser<T> {
  return (value) => {
    const name = value.toLowerCase()
    const found =
      choices.find((it) => it === name) ?? (Object.hasOwn(aliases, name) ? aliases[name] : undefined)
    if (found) return found
    throw new Refusal(`must be one of ${choices.join(', ')}, not "${value}".${didYouMean(name, choices)}`)
  }
}

export const boolean: Parser<boolean> = (value) => choice(['true', 'false'])(value) === 'true'

export const switchOrAuto: Parser<boolean | 'auto'> = (value) => {
  const word = choice(['auto', 'true', 'false'])(value)
  return word === 'auto' ? word : word === 'true'
}

/** False, true, or a name. */
export const switchOrName: Parser<boolean | string> = (value) =>
  /^(true|false)$/i.test(value) ? boolean(value) : value

export const integer: Parser<number | undefined> = (value) => {
  if (!value) return undefined
  if (/^-?\d{1,9}$/.test(value)) return Number(value)
  throw new Refusal(`must be a whole number, not "${value}".`)
}

export function duration(limits: { least: string; most: string }): Parser<number> {
  return (value) => {
    // The library skips what it does not understand, and would read "1,5m" as fifteen minutes.
    const isDuration =
      /^\d+(\.\d+)?$|^(\d+(\.\d+)?\s*(ms|s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?)\s*)+$/i.test(
        value,
      )
    if (!isDuration) throw new Refusal(`must be a duration such as 90, 90s, 5m or 1h30m, not "${value}".`)
    const ms = milliseconds(value)
    if (ms >= milliseconds(limits.least) && ms <= milliseconds(limits.most)) return ms
    throw new Refusal(`must be between ${limits.least} and ${limits.most}, not "${value}".`)
  }
}

function milliseconds(value: string): number {
  return Math.round((parseDuration(value, 's') ?? 0) * 1000)
}

export function optional<T>(parse: Parser<T>): Parser<T | undefined> {
  return (value) => (value ? parse(value) : undefined)
}

/** Also drops the dashes and brackets of a YAML or JSON list, which workflows often hold. */
export function list<T>(parse: Parser<T>): Parser<T[]> {
  return (value) => {
    const bare = value.replace(/^\[\s*((?:["'].*["'])?)\s*\]$/s, '$1')
    // A comma inside a glob's braces separates nothing.
    const items = bare.match(/"[^"]*"|'[^']*'|(?:\{[^{}\s]*\}|[^\s,])+/g) ?? []
    const unquoted = items.filter((item) => item !== '-').map((item) => item.replace(/^(["'])(.*)\1$/s, '$2'))
    return [...new Set(unquoted)].map(parse)
  }
}

export function lines(value: string): string[] {
  return value
    .split(/[\r\n]+/)
    .map((line) => line.trim())
    .filter((line) => line && !line.startsWith('#'))
}

export const assignments: Parser<Map<string, string>> = (value) => {
  const pairs = new Map<string, string>()
  for (const [index, line] of lines(value).entries()) {
    const [, name, assigned = ''] = /^([^=]+?)\s*=\s*(.*)$/s.exec(line) ?? []
    // The line stays out of the message, since its value may be a secret.
    if (!name) throw new Refusal(`takes one name=value on each line, and entry ${index + 1} is not one.`)
    if (pairs.has(name) && pairs.get(name) !== assigned) throw new Refusal(`gives "${name}" two values.`)
    pairs.set(name, assigned)
  }
  return pairs
}

export const url: Parser<string> = (value) => {
  if (/^https?:\/\/\S+$/.test(value)) return value
  throw new Refusal(`must start with https:// or http://, not "${value}".`)
}

/** A bare host means HTTPS. */
export const origin: Parser<string> = (value) => {
  const spelt = value.includes('://') ? value : `https://${value}`
  if (/^https?:/i.test(spelt) && URL.canParse(spelt)) return new URL(spelt).origin
  throw new Refusal('must be a host, such as gitlab.example.com, or its https:// URL.')
}

export const dnsLabel: Parser<string> = (value) => {
  if (/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(value)) return value
  throw new Refusal(`must be at most 63 lower-case letters, digits and dashes, not "${value}".`)
}
