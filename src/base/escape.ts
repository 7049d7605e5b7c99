import { stripVTControlCharacters } from 'node:util'
import { clip } from './text.js'

/** Invisible, and enough to stop GitHub from seeing a mention, a reference or an address. */
const JOINER = '\u2060'
const LINE_BREAK = /\r\n|[\r\n\u0085\u2028\u2029]/

/** Without escape sequences, control characters, or the marks that reverse the text around them. */
function printableLines(text: string): string[] {
  return stripVTControlCharacters(text)
    .split(LINE_BREAK)
    .map((line) => line.replace(/(?!\t)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, ''))
}

export function oneLine(text: string): string {
  return printableLines(text)
    .map((line) => line.trim())
    .filter(Boolean)
    .join(' ')
}

/** The runner obeys `::` at the start of a line, even indented, and `##[` anywhere. */
export function logText(text: string): string {
  return printableLines(text)
    .map((line, index) => (index > 0 || /^\s*::/.test(line) ? `  | ${line}` : line))
    .join('\n')
    .replaceAll('##[', '## [')
}

/** Text that stays text anywhere on one line of GitHub Markdown, table cells included. */
export function inline(text: string, most = 400): string {
  return clip(oneLine(text), most)
    .replace(/@|#(?=\w)|:(?=\/\/|[\w+-]+:)|www(?=\.)|GH(?=-\d)/gi, `$&${JOINER}`)
    .replace(/[&<>|`*_~[\]\\$!]|^[-+=#]|(?<=^\d+)[.)]/g, (mark) => `&#${mark.charCodeAt(0)};`)
}

/** For names and images, which readers copy. */
export function code(text: string): string {
  return `\`${clip(oneLine(text), 300).replace(/[`|\\<>]/g, '?') || ' '}\``
}

export function fenced(text: string, language = 'text'): string {
  const body = printableLines(text).join('\n')
  const longest = (body.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2)
  const fence = '`'.repeat(longest + 1)
  return `${fence}${language}\n${body}\n${fence}`
}

/** Only an address that cannot leave its parentheses becomes a link. */
export function link(label: string, url: string): string {
  return /^https?:\/\/[\w.:/?=&%#~+-]+$/.test(url) ? `[${label}](${url})` : inline(url)
}
