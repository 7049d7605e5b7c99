import { imagesOf, partsOf, sameName } from '../model/images.js'
import { deploysOthers } from '../model/kinds.js'
import { kindOf, type KubeObject } from '../model/objects.js'
import { everyValue, textAt } from './yaml-nodes.js'

// How values files and custom kinds spell an image.

export const NAME_KEYS = ['repository', 'repo', 'image', 'name']
export const TAG_KEYS = ['tag', 'imageTag', 'version']
const WITH_VERSION = /^\w[\w.-]*(:\d+)?(\/[\w.-]+)*(:\w[\w.-]*|(:\w[\w.-]*)?@\w+:[0-9a-f]+)$/

/** What a tag such as `1.0@sha256:…` becomes when only the digest is to change. Undefined for any other case. */
export function tagWithDigest(now: string | undefined, image: string): string | undefined {
  const { tag, digest } = partsOf(image)
  return !tag && now?.includes('@') ? now.replace(/@.*/, `@${digest}`) : undefined
}

/** The image that a text is, or that a mapping such as `{registry, repository, tag, digest}` spells. */
export function imageIn(value: unknown): string | undefined {
  if (typeof value === 'string') return WITH_VERSION.test(value) ? value : undefined
  const first = (keys: string[]): string | undefined => keys.map((key) => textAt(value, [key])).find(Boolean)
  const [registry, name, tag, digest] = [
    ['registry'],
    NAME_KEYS.filter((it) => it !== 'name'),
    TAG_KEYS,
    ['digest'],
  ].map(first)
  return (
    name && imageIn([registry && `${registry}/`, name, tag && `:${tag}`, digest && `@${digest}`].join(''))
  )
}

/** The images of its containers, and those of these names wherever else it has them. A child's are the child's own. */
export function imagesNamedIn(object: KubeObject, names: readonly string[]): string[] {
  const isSearched = names.length > 0 && !deploysOthers(kindOf(object)) && object.kind !== 'Secret'
  const anywhere = isSearched ? [...everyValue({ ...object, metadata: undefined })] : []
  const named = anywhere
    .flatMap(([, value]) => imageIn(value) ?? [])
    .filter((it) => names.some((name) => sameName(it, name)))
  return [...imagesOf(object), ...named]
}
