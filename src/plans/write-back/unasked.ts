import { compact, uniq } from 'es-toolkit/array'
import { escapeRegExp } from 'es-toolkit/string'
import { fieldChanges, type FieldChange } from '../../diff/field-changes.js'
import { withValuesInline } from '../../edit/helm-release.js'
import { imageIn, NAME_KEYS, TAG_KEYS } from '../../edit/image-values.js'
import { partsOf } from '../../model/images.js'
import { deploysOthers } from '../../model/kinds.js'
import { describe, keyOf, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import { describePath, valueAt } from '../../model/paths.js'

/** What may differ between two renders of one reader. */
export interface Allowed {
  /** Absent for a reader that is no target. */
  isAsked?: (before: string, after: string) => boolean
  /** The keys of the releases in it that are targets. Their values are judged by what their charts render. */
  releases: ReadonlySet<string>
  /** The two commits. A source may render the name of its commit, which any push changes. */
  commits: readonly string[]
}

/** Nothing is lost when one of these is made anew under a name that holds the version. */
const RENAMED_SAFELY = ['Job', 'Pod', 'ConfigMap', 'Secret']
const IMAGE_IN_TEXT = /(?<![\w./:@-])\w[\w.-]*(?::\d+)?(?:\/[\w.-]+)+[:@][\w.:@-]+/g

/** Besides the asked images, only what repeats their versions may change, such as a label or the name of a Job. */
export function unaskedChanges(
  before: readonly KubeObject[],
  after: readonly KubeObject[],
  allowed: Allowed,
): FieldChange[] {
  const { isAsked = () => false, releases } = allowed
  const commits = allowed.commits.flatMap((it) => [it, it.slice(0, 8), it.slice(0, 7)])
  const isCommitOnly = differsOnlyIn(commits)
  const changes = fieldChanges(withValuesInline(before), withValuesInline(after)).filter(
    (it) =>
      !isCommitOnly(it) && !(releases.has(keyOf(refIn(it))) && (it.path[1] === 'values' || isInMetadata(it))),
  )
  const isOwn = (change: FieldChange): boolean => !deploysOthers(refIn(change))
  const moves = changes.filter(isOwn).flatMap((it) => imagesIn(it).filter((move) => isAsked(...move)))
  if (moves.length === 0) return changes

  const renames = changes.filter((it) => isRename(it) && RENAMED_SAFELY.includes(refIn(it).kind))
  const repeatsVersion = differsOnlyIn([
    ...commits,
    ...moves.flatMap(wordsOf),
    ...renames.flatMap(({ before, after }) => [String(before), String(after)]),
  ])
  const follows = (change: FieldChange): boolean => {
    if (isInMetadata(change)) return true
    const images = imagesIn(change)
    if (!isOwn(change) || !images.every((move) => isAsked(...move))) return false
    return isRename(change)
      ? renames.includes(change)
      : Boolean(spellsImage(change)) || repeatsVersion(change)
  }
  return changes.filter((change) => !follows(change))
}

/** The same in each render of one source, whatever values it makes up. */
export function keyOfChange(change: FieldChange): string {
  return `${keyOf(refIn(change))} ${describePath(change.path)}`
}

/** No value but an image is shown, since any other may be a secret. */
export function describeChange(change: FieldChange): string[] {
  const { objects, path } = change
  const ref = refIn(change)
  const images = ref.kind === 'Secret' ? [] : imagesIn(change).map((move) => move.join(' -> '))
  if (images.length > 0) return images.map((it) => (deploysOthers(ref) ? `${it} in ${describe(ref)}` : it))
  if (path.length === 0) return [`${describe(ref)} ${objects[1] ? 'comes' : 'goes'}`]
  return [`${describePath(path)} of ${describe(ref)}`]
}

function refIn({ objects: [before, after] }: FieldChange): Ref {
  return refOf((before ?? after) as KubeObject)
}

function isRename({ path }: FieldChange): boolean {
  return describePath(path) === 'metadata.name'
}

/** A label or an annotation may hold the version in any form, or a checksum of it. One may also name a sidecar's image. */
function isInMetadata({ path, after }: FieldChange): boolean {
  const isSidecar = /image$/i.test(path.at(-1) as string) && imageIn(after) !== undefined
  return path.at(-3) === 'metadata' && ['labels', 'annotations'].includes(path.at(-2) as string) && !isSidecar
}

/** The old and the new image, if the field is an image or a part of one. */
function spellsImage({ objects, path, before, after }: FieldChange): [string, string] | undefined {
  const key = path.at(-1) as string
  const isPart = [...NAME_KEYS, ...TAG_KEYS, 'registry', 'digest'].includes(key) && key !== 'name'
  const [old, now] = objects.map((it) => isPart && imageIn(valueAt(it, path.slice(0, -1))))
  if (old && now) return [old, now]
  return /image(name)?$/i.test(key) && typeof before === 'string' && typeof after === 'string'
    ? [before, after]
    : undefined
}

/** Each image that the change replaces, with the one that takes its place. */
function imagesIn(change: FieldChange): [string, string][] {
  const spelt = spellsImage(change)
  if (spelt) return [spelt]
  const [old = [], now = []] = [change.before, change.after].map(
    (it) => (typeof it === 'string' && it.match(IMAGE_IN_TEXT)) || [],
  )
  return old.flatMap((image, index): [string, string][] =>
    now[index] && now[index] !== image ? [[image, now[index]]] : [],
  )
}

function wordsOf(move: [string, string]): string[] {
  const isRenamed = partsOf(move[0]).name !== partsOf(move[1]).name
  return move.flatMap((image) => {
    const { name, tag, digest } = partsOf(image)
    const version = image.slice(name.length + 1)
    return compact([image, version, tag, tag?.replace(/^v/, ''), digest, isRenamed && name])
  })
}

function differsOnlyIn(words: readonly string[]): (change: FieldChange) => boolean {
  const longestFirst = uniq(words).sort((a, b) => b.length - a.length)
  const pattern = new RegExp(longestFirst.map(escapeRegExp).join('|'), 'g')
  return ({ before, after }) =>
    typeof before === 'string' &&
    typeof after === 'string' &&
    before.replace(pattern, '\0') === after.replace(pattern, '\0')
}
