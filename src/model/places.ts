import { Refusal } from '../base/errors.js'

/** A key, a position in a list, or the list's entry of that name, which survives a change of order. */
export type Step = string | number | { name: string }

/** Where a value stands in a repository. Spelt `file:[Kind/name:]key.path`. */
export interface Place {
  file: string
  /** `Kind/[namespace/]name`, for a file of several documents. */
  document?: string
  path: readonly Step[]
}

const PLAIN_KEY = /^[\w-]+$/
const STEP = /\.([\w-]+)|\[(\d+)\]|\[name=([^\]]+)\]|\.?\[("(?:[^"\\]|\\["\\])*")\]/gy

export function spellPath(path: readonly Step[]): string {
  const steps = path.map((step) => {
    if (typeof step === 'object') return `[name=${step.name}]`
    return typeof step === 'string' && PLAIN_KEY.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`
  })
  return steps.join('').replace(/^\./, '')
}

export function spellPlace({ file, document, path }: Place): string {
  return [file, document, spellPath(path)].filter(Boolean).join(':')
}

/** Undefined unless all of the text is a path. The leading dot that yq wants may be there. */
function parsePath(text: string): Step[] | undefined {
  const dotted = text.replace(/^\.?(?!\[)/, '.').replace(/^\.+/, '.')
  const matches = [...dotted.matchAll(STEP)]
  if (matches.map(([whole]) => whole).join('') !== dotted) return undefined
  return matches.map(([, key, index, name, quoted = '']) => {
    if (name) return { name }
    return index ? Number(index) : (key ?? (JSON.parse(quoted) as string))
  })
}

export function parsePlace(text: string): Place {
  const [, spelt = '', document, keys = ''] = /^([^:]+?)\s*:\s*(?:(\w+\/[\w./-]+):)?(.+)$/.exec(text) ?? []
  const path = parsePath(keys)
  if (!path) throw new Refusal(`takes file:key.path, such as prod/values.yaml:image.tag, not "${text}".`)
  const file = spelt.replaceAll('\\', '/').replace(/^(\.?\/)+/, '')
  if (file.split('/').includes('..'))
    throw new Refusal(`takes a path from the repository's root, not "${spelt}".`)
  return { file, document, path }
}
