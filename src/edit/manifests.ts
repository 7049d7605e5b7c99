import { replaces, sameName } from '../model/images.js'
import type { ImageOverride } from '../model/inputs.js'
import { pathOfPointer, valueAt, type Path } from '../model/paths.js'
import type { Spot } from './build.js'
import { VARIABLE } from './managed.js'
import type { Edit } from './yaml-edit.js'
import { everyValue, textAt } from './yaml-nodes.js'

/**
 * Each container in these manifests and patches that has one of the `running` versions of the image. One that gets its
 * version from a variable is among them, so that it is refused by name.
 */
export function manifestEdits(
  spots: readonly Spot[],
  wanted: ImageOverride,
  running: readonly string[],
): Edit[] {
  const isMeant = (value: string): boolean =>
    VARIABLE.test(value)
      ? sameName(value.replace(VARIABLE, 'x'), wanted.name)
      : running.includes(value) && replaces(wanted, value)
  return spots.flatMap(({ data, place, isFixed }) =>
    [...everyValue(data)]
      .filter(
        ([path, value]) =>
          !isFixed && typeof value === 'string' && isImageOfContainer(data, path) && isMeant(value),
      )
      .map(([path]) => ({ place: { ...place, path: [...place.path, ...path] }, value: wanted.image })),
  )
}

function isImageOfContainer(data: unknown, path: Path): boolean {
  // In a JSON patch, the first part of the way is the operation's `path`.
  const pointer =
    Array.isArray(data) && path[1] === 'value' && textAt(valueAt(data, path.slice(0, 1)), ['path'])
  const whole = pointer ? [...pathOfPointer(pointer), ...path.slice(2)] : path
  return whole.at(-1) === 'image' && ['containers', 'initContainers'].includes(whole.at(-3) as string)
}
