import { Refusal } from '../base/errors.js'
import { imageName } from './objects.js'
import type { ImageOverride } from './request.js'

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

/** One with a variable is parsed again once a preview has filled it in. */
export function parseImage(text: string): ImageOverride {
  if (/\$\{\w+\}/.test(text)) return { name: '', image: text }
  const [, old, image] = /^(?:([\w.:/@-]+)=)?(\w[\w.:/-]*(?::\w[\w.-]*|@\w+:[0-9a-f]+))$/.exec(text) ?? []
  if (!image) throw new Refusal(`takes [old=]name:tag or [old=]name@digest, not "${text}".`)
  return { name: imageName(old ?? image), image }
}
