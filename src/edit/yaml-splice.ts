import {
  isCollection,
  isMap,
  isPair,
  isScalar,
  isSeq,
  stringify,
  type Scalar,
  type YAMLMap,
  type YAMLSeq,
} from 'yaml'
import type { Path } from '../model/paths.js'
import type { Node } from './yaml-nodes.js'

type Collection = YAMLMap.Parsed | YAMLSeq.Parsed
type Item = Collection['items'][number]

/** What some parser takes for a number, a date, a boolean or nothing. A commit such as 12e4567 is among them. */
const NOT_TEXT =
  /^([\d_.:]+(e[-+]?\d+)?|0[xob][\da-f_]+|\d{4}-\d\d?-\d\d?(t[\d:.]+z?)?|y|n|yes|no|on|off|true|false|null)$/i

export function plainOrQuoted(value: string): string {
  return /^\w([\w./:@+-]*[\w.+-])?$/.test(value) && !NOT_TEXT.test(value) ? value : JSON.stringify(value)
}

/** The value, in the style of the one that it replaces. */
export function inStyleOf(text: string, node: Scalar.Parsed, value: string): string {
  if (node.type === 'QUOTE_DOUBLE') return JSON.stringify(value)
  if (node.type === 'QUOTE_SINGLE') return `'${value.replaceAll("'", "''")}'`
  if (node.type === 'PLAIN') return plainOrQuoted(value)
  return sourceOf(text, node).replace(/([\r\n]\s*)\S+/, (_, indent: string) => indent + value)
}

export function sourceOf(text: string, { range }: Node): string {
  return text.slice(range[0], range[1])
}

export function replaceScalar(text: string, { range: [start, end] }: Node, source: string): string {
  if (start < end) return source ? splice(text, start, end, source) : splice(text, start - 1, end, '')
  // An empty value has no place of its own.
  const afterColon = text.slice(0, start).trimEnd().length
  return splice(text, afterColon, afterColon, ` ${source}`)
}

/** Adds the keys that lead from a mapping, a list or an empty value to a new value, after all that is there. */
export function insert(text: string, nodes: readonly Node[], rest: Path, source: string): string {
  const [node, parent] = [nodes.at(-1), nodes.at(-2)]
  const eol = /\r\n|\r|\n/.exec(text)?.[0] ?? '\n'
  const linesAt = (column: number): string =>
    blockLines(rest, source, indentOf(text))
      .map((line) => eol + ' '.repeat(column) + line)
      .join('')
  if (!node) {
    const end = text.replace(/(\r\n|\r|\n)$/, '').length
    return text ? splice(text, end, end, linesAt(0)) : linesAt(0).slice(eol.length) + eol
  }

  if (isCollection(node) && node.flow) {
    const last = node.items.at(-1)
    const at = last ? endOf(text, last) : node.range[0] + 1
    const isJson = /^\s*\{\s*"/.test(text)
    return splice(text, at, at, (last ? ', ' : '') + flowText(rest, source, isJson).slice(1, -1))
  }
  if (isScalar(node) && (sourceOf(text, node) || !isMap(parent) || parent.flow))
    return replaceScalar(text, node, flowText(rest, source, /^\s*\{\s*"/.test(text)))
  const at = endOfLine(text, endOf(text, node))
  const column = isCollection(node)
    ? columnOf(text, node)
    : columnOf(text, parent as Collection) + indentOf(text).step
  return splice(text, at, at, linesAt(column))
}

/** Takes an entry out, with the line that it has to itself. */
export function removeItem(text: string, parent: Collection, item: Item): string {
  const items: Item[] = parent.items
  const [previous, next] = [-1, 1].map((offset) => items[items.indexOf(item) + offset])
  const [start, end] = [startOf(item), endOf(text, item)]
  if (parent.flow && previous) return splice(text, endOf(text, previous), end, '')
  if (parent.flow) return splice(text, start, next ? startOf(next) : end, '')
  const lead = isSeq(parent) ? /(\r\n|\r|\n) *-\s+$/ : /(\r\n|\r|\n) *$/
  const lineStart = text.slice(0, start).search(lead)
  if (lineStart >= 0) return splice(text, lineStart, endOfLine(text, end), '')
  return splice(text, start, next ? startOf(next) : end, '')
}

function splice(text: string, start: number, end: number, inserted: string): string {
  return text.slice(0, start) + inserted + text.slice(end)
}

function startOf(item: Item): number {
  return (isPair(item) ? item.key : item).range[0]
}

/** Before the comments and blank lines that follow, which belong to what comes next. */
function endOf(text: string, item: Item): number {
  const node = isPair(item) ? (item.value ?? item.key) : item
  const last = isCollection(node) && !node.flow ? node.items.at(-1) : undefined
  if (last) return endOf(text, last)
  const [start, end] = node.range
  return text.slice(0, end).replace(start < end ? /(\r\n|\r|\n)$/ : /\s+$/, '').length
}

function endOfLine(text: string, from: number): number {
  return from + text.slice(from).search(/[\r\n]|$/)
}

/** Of its keys, or of its dashes. */
function columnOf(text: string, node: Collection): number {
  const before = text.slice(0, node.range[0])
  return before.length - 1 - Math.max(...['\n', '\r', '\ufeff'].map((mark) => before.lastIndexOf(mark)))
}

/** How far the file indents a mapping, and a list, under its key. */
function indentOf(text: string): { step: number; list: number } {
  const step = /^\w[^\r\n]*:[\r\n]+( +)\w/m.exec(text)?.[1]?.length ?? 2
  return { step, list: /^\w[^\r\n]*:[\r\n]+( *)- /m.exec(text)?.[1]?.length ?? step }
}

function blockLines([step, ...rest]: Path, source: string, indent: { step: number; list: number }): string[] {
  const below = (width: number): string[] =>
    blockLines(rest, source, indent).map((line) => ' '.repeat(width) + line)
  if (typeof step === 'object') return [`- ${selectorOf(step, plainOrQuoted)}`, ...below(2)]
  const key = stringify(step).trimEnd()
  if (rest.length === 0) return [`${key}: ${source}`]
  return [`${key}:`, ...below(typeof rest[0] === 'object' ? indent.list : indent.step)]
}

/** The field that tells an item from the others of its list. */
function selectorOf(step: object, word: (text: string) => string): string {
  return Object.entries(step)
    .flat()
    .map(String)
    .map((it) => word(it))
    .join(': ')
}

function flowText([step, ...rest]: Path, source: string, isJson: boolean): string {
  const word = isJson ? JSON.stringify : plainOrQuoted
  if (step === undefined) return isJson && !source.startsWith('"') ? JSON.stringify(source) : source
  const inner = flowText(rest, source, isJson)
  if (typeof step === 'object') return `[{${selectorOf(step, word)}, ${inner.slice(1)}]`
  return `{${word(String(step))}: ${inner}}`
}
