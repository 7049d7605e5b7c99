import { Refusal } from '../base/errors.js'
import type { ImageOverride } from './inputs.js'
import type { KubeObject } from './objects.js'

export interface ImageParts {
  name: string
  tag?: string
  digest?: string
}

export function partsOf(image: string): ImageParts {
  const name = imageName(image)
  const [, tag, digest] = /^(?::([^@]+))?(?:@(.+))?$/.exec(image.slice(name.length)) ?? []
  return { name, tag, digest }
}

/** `nginx` and `docker.io/library/nginx` are one image. */
export function sameName(a: string, b: string): boolean {
  const bare = (image: string): string =>
    imageName(image).replace(/^((index\.)?docker\.io\/)?(library\/)?/, '')
  return bare(a) === bare(b)
}

/** A digest outranks the tag beside it, so a new tag with the old digest is the old image. */
export function isImage(wanted: string, seen: string): boolean {
  const [a, b] = [partsOf(wanted), partsOf(seen)]
  return sameName(wanted, seen) && a.digest === b.digest && (Boolean(a.digest) || a.tag === b.tag)
}

/** An image with a `${VARIABLE}` stays unparsed until a preview has filled that in. */
export function parseImage(text: string): ImageOverride {
  if (/\$\{\w+\}/.test(text)) return { name: '', image: text }
  const [, old, image] = /^(?:([\w.:/@-]+)=)?(\w[\w.:/-]*(?::\w[\w.-]*|@\w+:[0-9a-f]+))$/.exec(text) ?? []
  if (!image) throw new Refusal(`takes [old=]name:tag or [old=]name@digest, not "${text}".`)
  const name = imageName(old ?? image)
  return { name, ...(old && old !== name && { from: old }), image }
}

/** Whether a container that has `seen` is to get the override's image, or has it already. */
export function concerns({ name, from, image }: ImageOverride, seen: string): boolean {
  if (!from) return sameName(seen, name) || sameName(seen, image)
  return isImage(image, seen) || runsImage(from, seen) !== false
}

export function replaces(override: ImageOverride, seen: string): boolean {
  return concerns(override, seen) && !isImage(override.image, seen)
}

/** Every mapping in an object that declares a container, at any depth, so that custom kinds count too. */
export function containersOf(value: unknown): { image: string }[] {
  if (typeof value !== 'object' || value === null) return []
  return Object.entries(value).flatMap(([key, child]: [string, unknown]) =>
    (key === 'containers' || key === 'initContainers') && Array.isArray(child)
      ? (child as { image: string }[]).filter((container) => typeof container?.image === 'string')
      : containersOf(child),
  )
}

export function imagesOf(object: KubeObject): string[] {
  return [...new Set(containersOf(object.spec).map(({ image }) => image))]
}

export function imageName(image: string): string {
  return image.replace(/@.*$/, '').replace(/:[^:/]*$/, '')
}

/**
 * The one rule for whether a container that has `live` runs `wanted`. A digest beside the wanted tag may be one that
 * admission has added, or an old one that the manifest still has. Only the `declared` images tell which, so without
 * them the answer is undefined.
 */
export function runsImage(wanted: string, live: string, declared?: readonly string[]): boolean | undefined {
  if (isImage(wanted, live)) return true
  if (!isImage(wanted, live.replace(/@.*/, ''))) return false
  return declared && declared.some((it) => isImage(wanted, it)) && !declared.some((it) => isImage(live, it))
}
