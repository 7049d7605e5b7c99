import { Refusal } from '../base/errors.js'
import { parsePath, spellPath, type Path } from './paths.js'

/** Where a value stands in a repository. Spelt `file:[Kind/name:]key.path`. */
export interface Place {
  file: string
  /** `Kind/[namespace/]name`, for a file of several documents. */
  document?: string
  path: Path
}

export function spellPlace({ file, document, path }: Place): string {
  return [file, document, spellPath(path)].filter(Boolean).join(':')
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
