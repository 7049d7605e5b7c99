import { readFileSync } from 'node:fs'
import { join, posix } from 'node:path'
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
const AS_GO_MATCHES = { dot: true, nobrace: true, noextglob: true, nonegate: true }

interface Rule {
  excludes: boolean
  matches: (file: string) => boolean
}

/**
 * What source-controller leaves out of an artifact. `ignore` is the GitRepository's own. Unlike Git, Flux judges each
 * file by itself, so a later pattern can bring back a file whose folder an earlier one has excluded.
 */
export function ignoredByFlux(ignore = ''): Exclusions {
  return {
    name: `${SOURCE_IGNORE} ${ignore}`,
    among(files, root) {
      const lists = files.filter((file) => posix.basename(file) === SOURCE_IGNORE)
      const outerFirst = lists.toSorted((a, b) => a.length - b.length)
      const given = [
        ...outerFirst.flatMap((file) => rulesIn(readFileSync(join(root, file), 'utf8'), posix.dirname(file))),
        ...rulesIn(ignore),
      ]
      const rules = given.length > 0 ? given : rulesIn(BY_DEFAULT.join('\n'))
      return files.filter((file) => rules.findLast(({ matches }) => matches(file))?.excludes)
    },
  }
}

function rulesIn(text: string, folder = '.'): Rule[] {
  const prefix = folder === '.' ? '' : `${folder}/`
  return text.split(/\r?\n/).flatMap((line) => {
    const [, negation, pattern = '', slash] = /^(!?)(.*?)(\/?) *$/.exec(line) ?? []
    if (line.startsWith('#') || !pattern.trim()) return []
    const glob = pattern.includes('/') ? pattern.replace(/^\//, '') : `**/${pattern}`
    const isMatch = picomatch([`${glob}/**/*`, ...(slash ? [] : [glob])], AS_GO_MATCHES)
    const matches = (file: string): boolean => file.startsWith(prefix) && isMatch(file.slice(prefix.length))
    return { excludes: !negation, matches }
  })
}
