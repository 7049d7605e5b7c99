import { join } from 'node:path'
import { attempt } from 'es-toolkit/util'
import picomatch from 'picomatch'
import { readdirSync } from 'node:fs'
import type { KubeObject } from '../../model/objects.js'
import { BrokenSource, Unrenderable } from '../errors.js'
import { objectsIn } from '../output.js'
import { documentsIn, isFile } from '../tree.js'
import type { OpenPart } from './part.js'

/** The files of a plain folder that Argo CD reads, by their paths in it. */
export function manifestFilesOf({ options, folder }: OpenPart): string[] {
  const { recurse, include, exclude } = options.directory ?? {}
  const below = (path: string): string[] =>
    readdirSync(join(folder, path), { withFileTypes: true }).flatMap((entry) =>
      entry.isDirectory() ? (recurse ? below(`${path}${entry.name}/`) : []) : path + entry.name,
    )
  // In Argo CD's patterns, a star also matches a slash.
  const matches = (file: string, pattern: string): boolean =>
    picomatch.isMatch(file, pattern, { bash: true, dot: true })
  return below('')
    .filter((file) => /\.(ya?ml|json|jsonnet)$/.test(file) && isFile(join(folder, file)))
    .filter((file) => (!include || matches(file, include)) && !(exclude && matches(file, exclude)))
    .sort()
}

export function readDirectory(part: OpenPart): KubeObject[] {
  const { tree, folder, options } = part
  if (options.directory?.recurse) tree.requireWhole(folder)
  return manifestFilesOf(part).flatMap((file) => {
    const name = tree.nameOf(join(folder, file))
    if (file.endsWith('.jsonnet'))
      throw new Unrenderable(`${name} is Jsonnet, which only Argo CD renders. Set "argocd-server".`)
    const text = tree.text(join(folder, file))
    if (text.includes('+argocd:skip-file-rendering')) return []
    if (file.endsWith('.json') && !text.trim()) throw new BrokenSource(`${name} is empty, which is no JSON.`)
    try {
      return objectsIn(text, name)
    } catch (error) {
      if (error instanceof BrokenSource && isPassedOver(name, text)) return []
      throw error
    }
  })
}

/** Argo CD passes over YAML that does not look like a manifest. It takes any JSON, and whatever has a kind, for one. */
function isPassedOver(name: string, text: string): boolean {
  if (name.endsWith('.json') || ['apiVersion:', 'kind:', 'metadata:'].every((key) => text.includes(key)))
    return false
  const [, documents] = attempt(() => documentsIn(text, name) as { kind?: unknown }[])
  return !documents?.[0]?.kind || typeof documents[0].kind !== 'string'
}
