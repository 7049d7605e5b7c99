import { lstatSync, readFileSync } from 'node:fs'
import { join, posix } from 'node:path'
import { partition, uniq } from 'es-toolkit/array'
import picomatch from 'picomatch'
import type { Exclusions } from '../clients/git/repository.js'

const SOURCE_IGNORE = '.sourceignore'
/** https://fluxcd.io/flux/components/source/gitrepositories/#default-exclusions */
const BY_DEFAULT = [
  ...['jpg', 'jpeg', 'gif', 'png', 'wmv', 'flv', 'tar.gz', 'zip'].map((ending) => `*.${ending}`),
  ...[
    '.github/',
    '.circleci/',
    '.travis.yml',
    '.gitlab-ci.yml',
    'appveyor.yml',
    '.drone.yml',
    'cloudbuild.yaml',
  ],
  ...['codeship-services.yml', 'codeship-steps.yml', '.goreleaser.yml', '.sops.yaml', '.flux.yaml'],
]
const OF_GIT = ['.gitignore', '.gitmodules', '.gitattributes']
const AS_GO_MATCHES = { dot: true, nobrace: true, noextglob: true, nonegate: true }

interface Rule {
  excludes: boolean
  matches: (file: string) => boolean
}

/**
 * What source-controller leaves out of an artifact. `ignore` is the GitRepository's own. Unlike Git, Flux judges each
 * file by itself, so a later pattern can bring back a file whose folder an earlier one has excluded. It packs no link.
 * `flux build kustomization` is no help: it reads no ignore file above its path, and applies none to a base.
 */
export function ignoredByFlux(ignore = '', sparseCheckout: readonly string[] = []): Exclusions {
  const isCheckedOut = (file: string): boolean =>
    sparseCheckout.length === 0 || sparseCheckout.some((it) => file.startsWith(it.replace(/^\.\//, '')))
  return {
    name: JSON.stringify([ignore, sparseCheckout]),
    among(files, root) {
      const lists = files.filter((file) => posix.basename(file) === SOURCE_IGNORE && isCheckedOut(file))
      const outerFirst = lists.toSorted((a, b) => a.length - b.length)
      const given = [
        ...outerFirst.flatMap((file) => rulesIn(readFileSync(join(root, file), 'utf8'), posix.dirname(file))),
        ...rulesIn(ignore),
      ]
      const rules = given.length > 0 ? [...rulesIn(OF_GIT.join('\n')), ...given] : DEFAULT_RULES
      const isLink = (file: string): boolean =>
        Boolean(lstatSync(join(root, file), { throwIfNoEntry: false })?.isSymbolicLink())
      const [gone, kept] = partition(files, (it) => !isCheckedOut(it) || isExcluded(rules, it) || isLink(it))
      // A folder that stays, with nothing in it, is an empty source. One that goes is an error.
      const filled = new Set(kept.flatMap(foldersOf))
      const folders = uniq(gone.flatMap(foldersOf)).filter(
        (it) => !filled.has(it) && (!isCheckedOut(`${it}/`) || isExcluded(rules, `${it}/`)),
      )
      return [...gone, ...folders]
    },
  }
}

const DEFAULT_RULES = rulesIn([...OF_GIT, ...BY_DEFAULT].join('\n'))

export function isIgnoredByDefault(file: string): boolean {
  return isExcluded(DEFAULT_RULES, file)
}

/** The path of a folder ends in a slash. */
function isExcluded(rules: readonly Rule[], path: string): boolean {
  return Boolean(rules.findLast(({ matches }) => matches(path))?.excludes)
}

function foldersOf(file: string): string[] {
  return [...file.matchAll(/\//g)].map(({ index }) => file.slice(0, index))
}

function rulesIn(text: string, folder = '.'): Rule[] {
  const prefix = folder === '.' ? '' : `${folder}/`
  return text.split(/\r?\n/).flatMap((line) => {
    const [, negation, pattern = '', slash] = /^(!?)(.*?)(\/?) *$/.exec(line) ?? []
    if (line.startsWith('#') || !pattern.trim()) return []
    const glob = pattern.includes('/') ? pattern.replace(/^\//, '') : `**/${pattern}`
    const [isIt, isBelow] = [picomatch(glob, AS_GO_MATCHES), picomatch(`${glob}/**/*`, AS_GO_MATCHES)]
    const matches = (path: string): boolean => {
      const own = path.slice(prefix.length).replace(/\/$/, '')
      return path.startsWith(prefix) && (isBelow(own) || (isIt(own) && (!slash || path.endsWith('/'))))
    }
    return { excludes: !negation, matches }
  })
}
