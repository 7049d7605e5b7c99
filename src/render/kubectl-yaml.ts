import { loadAll, YAMLException, type LoadOptions, type State } from 'js-yaml'
import { Refusal } from '../base/errors.js'
import { AS_KUBECTL } from '../base/yaml-schemas.js'
import { readingProblem, withPlainLineEnds } from '../base/yaml-text.js'
import { Allowance, MOST_DEPTH, tooManyValues } from './allowance.js'

export interface Located {
  value: unknown
  /** `file:line` */
  place: string
}

/** The parser holds a text in as many pieces as it has lines and escapes. */
const MOST_PIECES = 3_000_000
/** With its key and the parser's second tries, a value is read as about this many nodes. */
const NODES_PER_VALUE = 4
const EVENTS_PER_LOOK = 10_000

/**
 * The documents of a YAML or JSON text as kubectl reads them, without the empty ones. Time and memory are linear.
 * The files of one input share an allowance.
 */
export function parseDocuments(saved: string, file: string, allowance = new Allowance()): Located[] {
  // Files that were joined keep their byte order marks.
  const text = withPlainLineEnds(saved).replace(/^\ufeff/gm, '')
  if (piecesOf(text) > MOST_PIECES)
    throw new Refusal(`${file} is over the limit of 3 million lines and escapes.`)
  const lines: number[] = []
  let [line, events, nodesLeft] = [0, 0, allowance.values * NODES_PER_VALUE]
  const options: LoadOptions & { maxDepth: number; maxTotalMergeKeys: number } = {
    schema: AS_KUBECTL,
    maxDepth: MOST_DEPTH,
    maxTotalMergeKeys: allowance.values,
    listener(event, state: State & { depth?: number }) {
      if (++events % EVENTS_PER_LOOK === 0) allowance.requireTime(`${file}:${line}`)
      line = state.line + 1
      if (event === 'open' && state.depth === 1) lines.push(line)
      if (event === 'close') nodesLeft -= state.kind === 'scalar' ? 1 : NODES_PER_VALUE
      if (nodesLeft < 0) throw tooManyValues(`${file}:${line}`)
    },
  }
  let values: unknown[]
  try {
    values = loadAll(text, undefined, options)
  } catch (error) {
    if (error instanceof RangeError) throw new Refusal(`${file}:${line}: not valid YAML (${error.message}).`)
    if (!(error instanceof YAMLException)) throw error
    // An unclosed quote is noticed only at the end, so the last node that began is the better place.
    const place = `${file}:${/^unexpected end/.test(error.reason) ? line : error.mark.line + 1}`
    if (/^merge keys/.test(error.reason)) throw tooManyValues(place)
    const words = /^nesting/.test(error.reason)
      ? `it is nested past the limit of ${MOST_DEPTH} levels`
      : readingProblem(text, error)
    throw new Refusal(`${place}: not valid YAML (${words}).`)
  }
  return values.flatMap((value, index) => {
    if (value === null || value === undefined) return []
    const place = `${file}:${lines[index]}`
    allowance.spendOn(value, place)
    return [{ value, place }]
  })
}

function piecesOf(text: string): number {
  let pieces = 0
  for (const marks = /[\n\\]|''/g; marks.test(text);) pieces++
  return pieces
}
