import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs'
import { posix } from 'node:path'
import { minBy } from 'es-toolkit/array'
import picomatch from 'picomatch'
import { globSync } from 'tinyglobby'
import { stringify } from 'yaml'
import type { Scratch } from '../../base/scratch.js'
import { mergeMaps } from '../../model/helm-values.js'
import { KUSTOMIZATION_FILES, type Copy, type Values } from '../../model/source.js'
import { BrokenSource, Unrenderable } from '../errors.js'
import { isIgnoredByDefault } from '../source-ignore.js'
import { isFile, isFolder, Tree } from '../tree.js'

// Only source-watcher itself runs these steps: https://fluxcd.io/flux/components/source/artifactgenerators/#copy-operations

const AS_GO_MATCHES = { dot: true, noglobstar: true, nobrace: true, noextglob: true, nonegate: true }

export class GeneratedTree extends Tree {
  /** For each of its files, the file of the source that was last copied there. */
  readonly origins = new Map<string, string>()

  /** The folder of the source that one of its folders was copied from, going by its kustomization or topmost file. */
  originOf(folder: string): string {
    const prefix = folder === '.' ? '' : `${folder}/`
    const rank = (file: string): number => (KUSTOMIZATION_FILES.includes(file) ? 0 : file.split('/').length)
    const inside = [...this.origins.keys()].flatMap((it) =>
      it.startsWith(prefix) ? it.slice(prefix.length) : [],
    )
    const file = minBy(inside, rank) ?? ''
    return posix.join(this.origins.get(prefix + file) ?? folder, ...file.split('/').map(() => '..'))
  }
}

/** The files that an ArtifactGenerator makes of those of its source. */
export function generateArtifact(source: Tree, copies: readonly Copy[], scratch: Scratch): GeneratedTree {
  const artifact = new GeneratedTree(scratch.folder(), scratch)
  for (const copy of copies) {
    const { exclude = [], strategy } = copy
    if (strategy === 'Extract') throw new Unrenderable('its ArtifactGenerator extracts an archive.')
    const isExcluded = (path: string): boolean =>
      exclude.some((it) => picomatch.isMatch(path, it, { dot: true, basename: !it.includes('/') }))
    const write = (from: string, to: string, merges: boolean): void => {
      if (isIgnoredByDefault(posix.normalize(to))) return
      const [file, place] = [source.locate(from), artifact.locate(to)]
      mkdirSync(posix.dirname(place), { recursive: true })
      const values = (tree: Tree, path: string): Values => (tree.documents(path)[0] ?? {}) as Values
      if (merges && isFile(place))
        writeFileSync(
          place,
          stringify(mergeMaps(values(artifact, place), values(source, file)), { version: '1.1' }),
        )
      else copyFileSync(file, place)
      artifact.origins.set(artifact.nameOf(place), from)
    }
    for (const [from, to] of placesOf(source, artifact, copy, isExcluded)) {
      const found = source.locate(from)
      source.requireWhole(found)
      if (!isFolder(found)) write(from, to, strategy === 'Merge')
      else mkdirSync(artifact.locate(to), { recursive: true })
      for (const file of isFolder(found) ? globSync('**', { cwd: found, dot: true }) : []) {
        const steps = file.split('/').map((_, depth, all) => all.slice(0, depth + 1).join('/'))
        if (!steps.some(isExcluded)) write(posix.join(from, file), posix.join(to, file), false)
      }
    }
  }
  return artifact
}

/** Each file or folder that one step takes, with where it goes. */
function placesOf(
  source: Tree,
  artifact: Tree,
  copy: Copy,
  isExcluded: (path: string) => boolean,
): [string, string][] {
  const [pattern, to] = [copy.from.replace(/^@[^/]*\//, ''), copy.to.replace(/^@artifact\//, './')]
  const lacking = new BrokenSource(`its ArtifactGenerator finds nothing to copy at ${copy.from}.`)
  if (!/[*?[\]]/.test(pattern)) {
    const path = posix.normalize(pattern)
    const found = source.locate(path)
    if (!isFile(found) && !isFolder(found)) throw lacking
    if (isFile(found) && isExcluded(path)) return []
    const goesInside = isFolder(found) || to.endsWith('/') || isFolder(artifact.locate(to))
    return [[path, goesInside ? posix.join(to, posix.basename(path)) : to]]
  }
  // Two stars match one name only. A folder that is matched is then copied whole.
  const isMatch = picomatch(pattern.replace(/\*+/g, '*'), AS_GO_MATCHES)
  const matches = globSync('**', {
    cwd: source.root,
    dot: true,
    onlyFiles: false,
    deep: pattern.split('/').length,
  })
    .map((path) => path.replace(/\/$/, ''))
    .filter((path) => isMatch(path) && !isExcluded(path))
  if (matches.length === 0) throw lacking
  const prefix = pattern.endsWith('/**') ? pattern.slice(0, -2) : ''
  return matches
    .sort()
    .map((path) => [path, posix.join(to, path.startsWith(prefix) ? path.slice(prefix.length) : path)])
}
