import { isDeepStrictEqual } from 'node:util'
import { withoutMadeUp } from '../../diff/noise.js'
import { declaredPartOf } from '../../diff/real-changes.js'
import { keyOf, type KubeObject } from '../../model/objects.js'
import type { Item } from './items.js'

/**
 * Keeps what is live wherever a chart makes a value up, as `again`, a second render, shows. Otherwise each apply
 * would change a generated password, and restart the pods that have its checksum.
 */
export function withLiveMadeUpValues(
  items: readonly Item[],
  again: readonly Item[],
  live: ReadonlyMap<string, KubeObject>,
): Item[] {
  const repeats = new Map(again.map(({ ref, object }) => [keyOf(ref), object]))
  const steadied = (item: Item): Item => {
    const [now, afterAgain] = [live.get(keyOf(item.ref)), repeats.get(keyOf(item.ref))]
    if (!now || item.isHook || isDeepStrictEqual(item.object, afterAgain)) return item
    return { ...item, object: withoutMadeUp(item.object, now, { after: item.object, afterAgain }) }
  }
  const isSettings = ({ ref }: Item): boolean => ref.kind === 'Secret' || ref.kind === 'ConfigMap'
  const changes = ({ ref, object }: Item): boolean => {
    const [own, now] = [object, live.get(keyOf(ref))].map(
      (it) => (it as { data?: unknown } | undefined)?.data,
    )
    return !isDeepStrictEqual(declaredPartOf(now, [own]), own)
  }
  const kept = items.map(steadied)
  // A checksum of settings that do change has to change too, for their pods to restart.
  const restarts = kept.some((item, index) => item !== items[index] && isSettings(item) && changes(item))
  return items.map((item, index) =>
    restarts && 'template' in Object(item.object.spec) ? item : (kept[index] ?? item),
  )
}
