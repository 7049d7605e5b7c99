import type { Repository } from '../clients/git/repository.js'
import { Unrenderable } from './errors.js'

/** Such as `1.*`, `^1.2` or `>=1.0.0, <2.0.0`. A bare version is the name of one tag. */
export function isRange(revision: string): boolean {
  return /^\s*(?:[~^<>=*]|!=|v?\d+(?:\.\d+)?\.[xX*])|\d\s+(?:-|\|\|)\s/.test(revision)
}

/** The highest tag in a range, as both engines choose it. Undefined if there is none. */
export async function tagIn(repository: Repository, range: string): Promise<string | undefined> {
  const { default: semver } = await import('semver')
  const wanted = range.replaceAll(',', ' ')
  if (!semver.validRange(wanted))
    throw new Unrenderable(`only its controller can tell which tag "${range}" stands for.`)
  // In Go's library, one pre-release in a range lets in those of every version.
  const options = { includePrerelease: /\d-\w/.test(range) }
  const listed = await repository.store.download(['ls-remote', '--tags', '--refs', 'origin'])
  const tags = [...listed.matchAll(/\trefs\/tags\/(v?\d+(?:\.\d+){0,2}(?:[-+].*)?)$/gm)].flatMap(
    ([, tag = '']) => {
      const version = semver.coerce(tag, { includePrerelease: true })
      return version && semver.satisfies(version, wanted, options) ? { tag, version } : []
    },
  )
  return tags.sort((a, b) => semver.rcompare(a.version, b.version))[0]?.tag
}
