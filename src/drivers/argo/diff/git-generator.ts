import { basename, dirname } from 'node:path/posix'
import { isPlainObject } from 'es-toolkit/predicate'
import picomatch from 'picomatch'
import { globSync } from 'tinyglobby'
import { BrokenSource } from '../../../render/errors.js'
import type { Tree } from '../../../render/tree.js'
import type { GitGenerator } from '../application-set.js'
import { flat, type Parameters } from './templates.js'

/** A folder, or a file with its text. */
export interface Finding {
  path: string
  text?: string
}

/** What a Git generator finds in a commit. */
export function findingsIn(tree: Tree, { directories, files = [] }: GitGenerator): Finding[] {
  const wantsFolders = Boolean(directories?.length)
  const paths = globSync('**', {
    cwd: tree.root,
    onlyDirectories: wantsFolders,
    dot: !wantsFolders,
    followSymbolicLinks: false,
  })
  const matchersOf = (excludes: boolean): RegExp[] =>
    (directories?.length ? directories : files)
      .filter(({ exclude }) => Boolean(exclude) === excludes)
      .map(({ path }) => (wantsFolders ? picomatch.makeRe(path, AS_GO_MATCHES) : asPathspec(path)))
  const [included, excluded] = [matchersOf(false), matchersOf(true)]
  return paths
    .map((path) => path.replace(/\/$/, ''))
    .filter((path) => included.some((it) => it.test(path)) && !excluded.some((it) => it.test(path)))
    .sort()
    .map((path) => ({ path, text: wantsFolders ? undefined : tree.text(tree.locate(path)) }))
}

const AS_GO_MATCHES = { dot: true, noglobstar: true, nobrace: true, noextglob: true, nonegate: true }

/** Argo CD asks `git ls-files`, for which a star also matches a slash, and a folder stands for all that is in it. */
function asPathspec(pattern: string): RegExp {
  const source = pattern
    .replace(/^\.\/|\/$/g, '')
    .replace(/\[!?[^\]]+\]|\*+|[^\w/]/g, (it) =>
      it.startsWith('*') ? '.*' : it === '?' ? '.' : it.length > 1 ? it.replace('[!', '[^') : `\\${it}`,
    )
  return new RegExp(`^${source}${/[*?[]/.test(pattern) ? '' : '(/.*)?'}$`)
}

export function parametersIn(tree: Tree, git: GitGenerator, isGo: boolean): Parameters[] {
  return findingsIn(tree, git).flatMap(({ path: found, text }) => {
    const path = text === undefined ? found : dirname(found)
    const names = {
      basename: basename(path),
      basenameNormalized: normalized(basename(path)),
      ...(text !== undefined && {
        filename: basename(found),
        filenameNormalized: normalized(basename(found)),
      }),
    }
    const [segments, prefix] = [path.split('/'), git.pathParamPrefix]
    const nested = { path: { path, segments, ...names } }
    const key = prefix ? `${prefix}.path` : 'path'
    const flattened = {
      [key]: path,
      ...flat({ [key]: names }),
      ...Object.fromEntries(segments.map((segment, index) => [`${key}[${index}]`, segment])),
    }
    const about = isGo ? (prefix ? { [prefix]: nested } : nested) : flattened
    const contents = text === undefined ? [{}] : mapsIn(tree, found)
    return contents.map((content) => ({ ...(isGo ? content : flat(content)), ...about }))
  })
}

/** Only a file's first document counts. One with nothing in it still makes an Application. */
function mapsIn(tree: Tree, path: string): object[] {
  const [first = {}] = tree.documents(tree.locate(path))
  const maps = [first].flat()
  if (!maps.every(isPlainObject)) throw new BrokenSource(`${path} holds neither a map nor a list of maps.`)
  return maps
}

export function normalized(name: string): string {
  return name
    .toLowerCase()
    .replace(/[^a-z0-9.-]/g, '-')
    .slice(0, 253)
    .replace(/^[-.]+|[-.]+$/g, '')
}
