import { countBy } from 'es-toolkit/array'
import { memoize } from 'es-toolkit/function'
import {
  isAlias,
  isMap,
  isScalar,
  isSeq,
  parseAllDocuments,
  type Document,
  type ParsedNode,
  type YAMLMap,
} from 'yaml'
import { Refusal } from '../base/errors.js'
import { editingProblem } from '../base/yaml-text.js'
import { valueAt, type Path, type Step } from '../model/paths.js'
import { spellPlace, type Place } from '../model/places.js'

/** Every value is read as the text that it is, so that the tag 1.10 is not the number 1.1. */
const AS_TEXT = { schema: 'failsafe', merge: true, prettyErrors: false, logLevel: 'error' } as const
const MOST_ALIASES = 10_000
const MOST_REMEMBERED = 16

export type Node = Exclude<ParsedNode, { resolve: unknown }>

export interface Parsed {
  /** `Kind/[namespace/]name`, if it is an object of Kubernetes. */
  name?: string
  data: unknown
  tree: Document.Parsed
}

/** How far a path leads: `nodes` starts with the root, and `rest` is what is not there. */
export interface Trail {
  nodes: Node[]
  rest: Path
}

/** Each of a file's many edits looks its place up in the same text. */
const parsed = new Map<string, Parsed[]>()

/** The result is shared, so nobody may change it. */
export function parseText(text: string, file: string): Parsed[] {
  const documents = parsed.get(text) ?? parseAnew(text, file)
  parsed.delete(text)
  if (parsed.size >= MOST_REMEMBERED) parsed.delete(parsed.keys().next().value as string)
  parsed.set(text, documents)
  return documents
}

function parseAnew(text: string, file: string): Parsed[] {
  // Go's parser also ends a line at a lone CR. Every offset stays as it is.
  const documents = parseAllDocuments(text.replace(/\r(?!\n)/g, '\n'), { ...AS_TEXT, customTags: ['null'] })
  return [...documents].map((tree) => {
    const [error] = tree.errors
    if (error) throw new Refusal(`${file} is not valid YAML (${editingProblem(text, error)}).`)
    const data: unknown = tree.toJS({ maxAliasCount: MOST_ALIASES })
    const [kind, namespace, name] = [['kind'], ['metadata', 'namespace'], ['metadata', 'name']].map((path) =>
      textAt(data, path),
    )
    return { tree, data, name: kind && name && [kind, namespace, name].filter(Boolean).join('/') }
  })
}

/** The document that a place is in. Undefined if the file has none, or none of that name. */
export function documentFor(text: string, place: Place): Parsed | undefined {
  const all = parseText(text, place.file)
  const named = byName(all).get(place.document?.toLowerCase()) ?? []
  const holding =
    named.length > 1 ? named.filter(({ tree }) => follow(tree, place.path).rest.length === 0) : named
  if (named.length < 2 || holding.length === 1) return holding[0]
  const choices = (holding.length > 0 ? holding : named).map(({ name }) =>
    spellPlace({ ...place, document: name }),
  )
  throw new Refusal(`${place.file} has several documents. Name one in "write-to": ${choices.join(' or ')}`)
}

/** A document goes by its name with and without the namespace. Under no name are all that are not empty. */
const byName = memoize(
  (documents: Parsed[]) => {
    const index = new Map<string | undefined, Parsed[]>()
    for (const document of documents.filter(({ data }) => data !== null)) {
      const name = document.name?.toLowerCase()
      for (const key of new Set([undefined, name, name?.replace(/\/.*\//, '/')]))
        if (index.get(key)?.push(document) === undefined) index.set(key, [document])
    }
    return index
  },
  { cache: new WeakMap() as Map<Parsed[], Map<string | undefined, Parsed[]>> },
)

/** Follows aliases and merges to where the value is written. */
export function follow(tree: Document.Parsed, path: Path): Trail {
  const resolve = (node: unknown): Node | undefined =>
    ((isAlias(node) ? node.resolve(tree) : node) as Node | null) ?? undefined
  const child = (node: Node | undefined, step: Step): Node | undefined => {
    if (isSeq(node)) {
      const items = node.items.map(resolve)
      if (typeof step !== 'object') return typeof step === 'number' ? items[step] : undefined
      return items.find((item) =>
        Object.entries(step).every(([key, value]) => textOf(child(item, key)) === value),
      )
    }
    if (!isMap(node) || typeof step !== 'string') return undefined
    const own = pairOf(node, step)
    if (own) return resolve(own.value)
    const merged = resolve(pairOf(node, '<<')?.value)
    const sources = isSeq(merged) ? merged.items.map(resolve) : [merged]
    return sources.map((source) => child(source, step)).find(Boolean)
  }

  const nodes = [resolve(tree.contents)].filter((node) => node !== undefined)
  for (const step of path) {
    const next = child(nodes.at(-1), step)
    if (!next) break
    nodes.push(next)
  }
  return { nodes, rest: path.slice(Math.max(0, nodes.length - 1)) }
}

export function pairOf(map: YAMLMap.Parsed, key: string): YAMLMap.Parsed['items'][number] | undefined {
  return map.items.find((pair) => isScalar(pair.key) && pair.key.source === key)
}

/** Undefined for a mapping or a list. A value that is left empty is the empty text. */
export function textOf(node: Node | undefined): string | undefined {
  if (!isScalar(node)) return undefined
  return node.value === null ? '' : node.source
}

export function textAt(data: unknown, path: Path): string | undefined {
  const value = valueAt(data, path)
  return typeof value === 'string' || typeof value === 'number' ? String(value) : undefined
}

export function listAt(data: unknown, path: Path): unknown[] {
  const value = valueAt(data, path)
  return Array.isArray(value) ? value : []
}

/** Every value at any depth, with the way to it. */
export function* everyValue(data: unknown, path: Path = []): Generator<[Path, unknown]> {
  yield [path, data]
  if (typeof data !== 'object' || data === null) return
  const steps = Array.isArray(data) ? stepsInto(data) : Object.keys(data)
  for (const [index, value] of Object.values(data).entries())
    yield* everyValue(value, [...path, steps[index] ?? index])
}

function stepsInto(list: readonly unknown[]): Step[] {
  const names = list.map((item) => textAt(item, ['name']) ?? '')
  const counts = countBy(names, String)
  return names.map((name, index) => (/^[\w./:@-]+$/.test(name) && counts[name] === 1 ? { name } : index))
}
