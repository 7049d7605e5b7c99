import { uniq } from 'es-toolkit/array'
import { flattenObject, mapValues } from 'es-toolkit/object'
import { isPlainObject } from 'es-toolkit/predicate'
import { valueAt } from '../../../model/paths.js'
import { runGoTemplates } from '../../../render/go-templates.js'
import type { RenderTools } from '../../../render/tools.js'
import type { ApplicationSet } from '../application-set.js'

/** Nested for a Go template. Otherwise they are flat, with keys such as `path.basename`. */
export type Parameters = Record<string, unknown>

const PLACEHOLDER = /\{\{(.*?)\}\}/gs
const PLAIN_FIELD = /^\s*(?:index \.path\.segments (\d+)|((?:\.[A-Za-z_]\w*)+))\s*$/

/** Fills in the templates of one set, in the syntax that it has chosen. */
export class Templates {
  readonly isGo: boolean
  readonly #isStrict: boolean

  constructor(
    private readonly tools: RenderTools,
    { spec }: ApplicationSet,
  ) {
    this.isGo = Boolean(spec?.goTemplate)
    this.#isStrict = Boolean(spec?.goTemplateOptions?.includes('missingkey=error'))
  }

  /** A copy of `value` for each set of parameters, with its texts and keys filled in, except below the key `spared`. */
  async fill<T>(value: T, all: readonly Parameters[], spared?: string): Promise<T[]> {
    const found: string[] = []
    mapTexts(value, spared, (text) => (text.includes('{{') && found.push(text), text))
    const texts = uniq(found).sort()
    const plain = all.map((parameters) => texts.map((text) => this.#fillPlain(text, parameters)))
    const filled = plain.flat().includes(undefined)
      ? await runGoTemplates(this.tools, texts, all, this.#isStrict)
      : plain
    return filled.map((own) => mapTexts(value, spared, (text) => own[texts.indexOf(text)] ?? text) as T)
  }

  /** Undefined for a Go template that does more than to name texts, which takes a program. */
  #fillPlain(text: string, parameters: Parameters): string | undefined {
    let isPlain = true
    const filled = text.replace(PLACEHOLDER, (whole, inner: string) => {
      const [, segment, field] = PLAIN_FIELD.exec(inner) ?? []
      const path = segment ? ['path', 'segments', segment] : (field?.slice(1).split('.') ?? [])
      const value = valueAt(parameters, this.isGo ? path : [inner.trim()])
      if (typeof value === 'string') return value
      isPlain = !this.isGo
      return whole
    })
    return isPlain ? filled : undefined
  }
}

/** As Go prints each value, with dots between the keys. */
export function flat(parameters: object): Record<string, string> {
  const leaves = Object.entries(flattenObject(parameters)).filter(
    ([, it]) => it === null || typeof it !== 'object',
  )
  return Object.fromEntries(leaves.map(([key, value]) => [key, printed(value)]))
}

/** Argo CD reads every number as a float, so 1234567 becomes 1.234567e+06. */
function printed(value: unknown): string {
  if (typeof value !== 'number' && typeof value !== 'bigint') return `${(value as string | null) ?? '<nil>'}`
  const [digits, exponent = ''] = Number(value).toExponential().split('e')
  if (Number(exponent) >= -4 && Number(exponent) < 6) return String(value)
  return `${digits}e${exponent[0]}${exponent.slice(1).padStart(2, '0')}`
}

function mapTexts(value: unknown, spared: string | undefined, change: (text: string) => string): unknown {
  if (typeof value === 'string') return change(value)
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, spared, change))
  if (!isPlainObject(value)) return value
  const changed = mapValues(value, (child: unknown, key) =>
    key === spared ? child : mapTexts(child, spared, change),
  )
  return Object.fromEntries(Object.entries(changed).map(([key, child]) => [change(key), child]))
}
