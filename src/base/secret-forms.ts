import { toBase32 } from '@exodus/bytes/base32.js'
import { FAILSAFE_SCHEMA, loadAll } from 'js-yaml'

/** A larger value is data, such as a Helm release, and no file of settings. */
const LARGEST_PARSED = 256 * 1024
/** An entry of an env, properties, INI or TOML file, or of YAML that does not parse. */
const ENTRY = /^[ \t]*(?:export )?[\w.-]+[ \t]*(?:=|: )[ \t]*(["']?)(.+?)\1[ \t]*\r?$/gm
const NOT_A_VALUE = /^(true|false|null)$/i

/** The scalars in a Secret's value that is itself a file, at any depth. */
export function scalarsIn(file: string): string[] {
  if (file.length > LARGEST_PARSED || !/[:=]/.test(file)) return []
  const scalars = new Set([...file.matchAll(ENTRY)].map(([, , value = '']) => value))
  // An alias is the same node again, so the set also ends a bomb of them.
  const nodes = new Set<unknown>(documentsIn(file))
  for (const node of nodes) {
    if (typeof node === 'string') scalars.add(node)
    else for (const child of Object.values(node ?? {})) nodes.add(child)
  }
  return [...scalars].filter((it) => it.length < file.length && !NOT_A_VALUE.test(it))
}

function documentsIn(file: string): unknown[] {
  try {
    return loadAll(file, undefined, { schema: FAILSAFE_SCHEMA, json: true })
  } catch {
    return []
  }
}

/** As a template's functions, JSON, Go, YAML, HTML and a URL write it. */
export function formsOf(value: string): string[] {
  const whole = value.trim()
  const json = JSON.stringify(whole).slice(1, -1)
  const inUrl = encodeURIComponent(Buffer.from(whole).toString())
  return [
    Buffer.from(value).toString('base64'),
    toBase32(Buffer.from(value)),
    json,
    json.replace(/[<>&]/g, (mark) => `\\u00${mark.charCodeAt(0).toString(16)}`),
    whole.replaceAll("'", "''"),
    whole.replace(/[<>&'"]/g, (mark) => HTML[mark] ?? `&#${mark.charCodeAt(0)};`),
    inUrl,
    inUrl
      .replaceAll('%20', '+')
      .replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`),
    // In another case, a plain word would be found in any text.
    ...(/^[a-z]{0,11}$/i.test(whole) ? [] : [whole.toUpperCase(), whole.toLowerCase()]),
  ]
}

const HTML: Record<string, string> = { '<': '&lt;', '>': '&gt;', '&': '&amp;' }

/** A word that may be base64 or hexadecimal. */
export const ENCODED = /[\w+/-]{8,}={0,2}/g

/** What such a word may stand for. Its start may be other text, which shifts base64 by up to three characters. */
export function decodingsOf(word: string): string[] {
  const base64 = [0, 1, 2, 3].map((shift) => Buffer.from(word.slice(shift), 'base64').toString())
  return /^[\da-f]+$/i.test(word) ? [...base64, Buffer.from(word, 'hex').toString()] : base64
}
