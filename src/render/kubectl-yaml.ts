import { LineCounter, parseAllDocuments, type ScalarTag, type Tags } from 'yaml'
import { messageOf, Refusal } from '../base/errors.js'
import { withPlainLineEnds, yamlProblem } from '../base/yaml-text.js'

const TAG = 'tag:yaml.org,2002:'
const REPLACED = ['int', 'float', 'timestamp', 'set', 'omap', 'pairs', 'binary'].map((name) => TAG + name)
const MOST_ALIASES = 10_000

const scalar = (name: string, test: RegExp, resolve: ScalarTag['resolve']): ScalarTag => ({
  tag: TAG + name,
  default: true,
  test,
  resolve,
})

/** YAML 1.1 without base-60 numbers and dates, as Go's parser has it. */
const AS_KUBECTL: ScalarTag[] = [
  scalar('int', /^[-+]?(0b[01_]+|0o?[0-7_]+|0x[0-9a-f_]+|0|[1-9][0-9_]*)$/i, (text) => {
    const digits = text.replace(/^[-+]|_/g, '').replace(/^0(?=\d)/, '0o')
    const value = BigInt(digits) * (text.startsWith('-') ? -1n : 1n)
    return Number.isSafeInteger(Number(value)) ? Number(value) : value
  }),
  scalar('float', /^[-+]?(\.\d[\d_]*|\d[\d_]*(\.[\d_]*)?)(e[-+]?\d+)?$/i, (text) => {
    // A short commit such as 12e4567 overflows, and stays text.
    const value = Number(text.replaceAll('_', ''))
    return Number.isFinite(value) ? value : text
  }),
  scalar('float', /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/, (_, fail) =>
    fail('JSON has no infinity or NaN'),
  ),
  { tag: `${TAG}binary`, resolve: (text) => Buffer.from(text, 'base64').toString() },
]

const OPTIONS = {
  version: '1.1',
  merge: true,
  // Pretty errors quote the text, which may be a Secret's.
  prettyErrors: false,
  logLevel: 'error',
  customTags: (tags: Tags): Tags => [
    ...tags.filter((tag) => typeof tag === 'string' || !REPLACED.includes(tag.tag)),
    ...AS_KUBECTL,
  ],
} as const

export interface Located {
  value: unknown
  /** `file:line` */
  place: string
}

/** The documents of a YAML or JSON text as kubectl reads them, without the empty ones. */
export function parseDocuments(saved: string, file: string): Located[] {
  // Files that were joined keep their byte order marks.
  const text = withPlainLineEnds(saved).replace(/^\ufeff/gm, '')
  const lineCounter = new LineCounter()
  const placeAt = (offset: number): string => `${file}:${lineCounter.linePos(offset).line}`
  return [...parseAllDocuments(text, { ...OPTIONS, lineCounter })].flatMap((document) => {
    const [error] = document.errors
    if (error) throw new Refusal(`${placeAt(error.pos[0])}: not valid YAML (${yamlProblem(text, error)}).`)
    const place = placeAt(document.contents?.range[0] ?? 0)
    try {
      const value: unknown = document.toJS({ maxAliasCount: MOST_ALIASES })
      return value === null || value === undefined ? [] : [{ value, place }]
    } catch (failure) {
      const why = /Excessive/.test(messageOf(failure))
        ? `its aliases expand more than ${MOST_ALIASES} times`
        : 'an alias has no anchor, or a merge has no mapping'
      throw new Refusal(`${place}: ${why}.`)
    }
  })
}
