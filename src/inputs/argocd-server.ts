import { X509Certificate } from 'node:crypto'
import { existsSync, readFileSync, statSync } from 'node:fs'
import { Refusal } from '../base/errors.js'
import { decode } from '../base/text.js'
import type { ByServer } from '../model/inputs.js'
import { lines, type Parser } from './parsers.js'

// No message here quotes its input, which may be a secret, or one pasted into the wrong place.

const MOST_CA_BYTES = 4 * 1024 * 1024
const CERTIFICATE = /-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----/g

/** No URL, header or token of Argo CD's has an = this early. */
const NAMED = /^([\w.@/-]{1,63})[ \t]*=(?!=)[ \t]*(.*)$/

/** One value, or `name=value` lines. `parse` gets all lines of one name together. */
export function byServer<T>(parse: Parser<T>): Parser<ByServer<T>> {
  return (text) => {
    const entries = lines(text).map((line) => NAMED.exec(line))
    if (!entries.some(Boolean)) return new Map(text ? [['', parse(text)]] : [])
    const values = new Map<string, string[]>()
    for (const [index, entry] of entries.entries()) {
      const [, name, value] = entry ?? []
      if (!name) throw new Refusal(`has name=value lines, and entry ${index + 1} is not one.`)
      if (!value) throw new Refusal(`has no value in entry ${index + 1}. Check the secret's name.`)
      values.set(name, [...(values.get(name) ?? []), value])
    }
    return new Map([...values].map(([name, own]) => [name, parse(own.join('\n'))]))
  }
}

/** Gives a URL with no slash at its end. */
export function parseServer(text: string): string {
  const address = text.includes('://') ? text : `https://${text}`
  const url = URL.canParse(address) && !/\s/.test(address) ? new URL(address) : undefined
  if (!url || !/^https?:$/.test(url.protocol) || url.search || url.hash || /^eyJ[\w-]+\.eyJ/.test(text))
    throw new Refusal('takes a host, or a URL such as https://example.com/argocd.')
  if (url.username || url.password)
    throw new Refusal('takes no user or password. Put an Authorization line in "argocd-headers".')
  return url.origin + url.pathname.replace(/(\/api(\/v1)?)?\/*$/, '')
}

export function parseToken(text: string): string {
  const token = text
    .trim()
    .replace(/^(["'])(.*)\1$/s, '$2')
    .replace(/^Bearer\s+/i, '')
  if (/^[!-~]+$/.test(token)) return token
  throw new Refusal('holds a space, a line break or another character that no token has.')
}

/** By lower-case name. */
export function parseHeaders(text: string): Map<string, string> {
  const headers = new Map<string, string>()
  for (const [index, line] of lines(text).entries()) {
    const [, name, value] = /^([\w!#$%&*+.^`|~-]+)[ \t]*:[ \t]*([\t -~]*)$/.exec(line) ?? []
    if (!name) throw new Refusal(`takes one "Name: value" on each line, and entry ${index + 1} is not one.`)
    if (!value) throw new Refusal(`has no value in entry ${index + 1}. Check the secret's name.`)
    if (headers.has(name.toLowerCase())) throw new Refusal(`repeats a header in entry ${index + 1}.`)
    headers.set(name.toLowerCase(), value)
  }
  return headers
}

/** PEM text, base64 of it, or its file's path. Gives clean PEM, whatever became of the line breaks. */
export function parseAuthority(text: string): string {
  const blocks = [...pemIn(text).matchAll(CERTIFICATE)]
  if (blocks.length === 0)
    throw new Refusal(
      'is neither a PEM certificate, nor base64 of one, nor the path of a file that holds one.',
    )
  try {
    const bodies = blocks.map(([, body = '']) => Buffer.from(body.replace(/\\[rn]/g, ''), 'base64'))
    return bodies.map((body) => new X509Certificate(body).toString()).join('')
  } catch {
    throw new Refusal('holds a certificate that is damaged or cut short.')
  }
}

function pemIn(text: string): string {
  if (text.includes('-----BEGIN ')) return text
  // Without its zero bytes, UTF-16 from PowerShell reads like ASCII.
  if (!existsSync(text)) return Buffer.from(text, 'base64').toString().replaceAll('\0', '')
  const file = statSync(text)
  if (!file.isFile() || file.size > MOST_CA_BYTES) throw new Refusal('must name a file of at most 4 MiB.')
  return decode(readFileSync(text), 'names a file that')
}
