import { sameName } from '../model/images.js'
import type { ImageOverride } from '../model/inputs.js'
import type { Files } from './files.js'
import type { Edit } from './yaml-edit.js'
import { everyValue } from './yaml-nodes.js'

/** Each container in these files that runs the image. One with a variable in it is not ours to fix. */
export function manifestEdits(
  files: Files,
  paths: readonly string[],
  { name, image }: ImageOverride,
): Edit[] {
  return paths.flatMap((file) => {
    const documents = files.documents(file).filter(({ data }) => data !== null)
    return documents.flatMap(({ data, name: document }) =>
      [...everyValue(data)].flatMap(([path, value]) => {
        const isContainer = /^(initC|c)ontainers$/.test(path.at(-3) as string) && path.at(-1) === 'image'
        if (!isContainer || typeof value !== 'string' || value.includes('$') || !sameName(value, name))
          return []
        return { place: { file, document: documents.length > 1 ? document : undefined, path }, value: image }
      }),
    )
  })
}
