import { versionOf, type KubeObject } from '../../model/objects.js'
import type { Listing } from './list.js'

/** The newest known version of each object in a scope, whether a list or a watch brought it. */
export class ObjectStore {
  readonly #objects = new Map<string, KubeObject>()
  readonly #byOwner = new Map<string, Map<string, KubeObject>>()
  #listedVersion = 0

  get<T extends KubeObject>(namespace: string, name: string): T | undefined {
    return this.#objects.get(`${namespace}/${name}`) as T | undefined
  }

  all<T extends KubeObject>(): T[] {
    return [...this.#objects.values()] as T[]
  }

  /** The objects that this one owns, or the events about it. */
  belongingTo<T extends KubeObject>(owner: KubeObject): T[] {
    return [...(this.#byOwner.get(owner.metadata.uid ?? '')?.values() ?? [])] as T[]
  }

  record(object: KubeObject, deleted: boolean): void {
    if (versionOf(object) <= this.#listedVersion) return
    this.#remove(placeOf(object))
    if (!deleted) this.#add(object)
  }

  /** Returns what the listing changed. */
  replace({ items, resourceVersion }: Listing): { object: KubeObject; deleted: boolean }[] {
    const listedVersion = resourceVersion ? Number(resourceVersion) : Infinity
    if (listedVersion < this.#listedVersion) return []
    if (resourceVersion) this.#listedVersion = listedVersion
    const listed = new Set(items.map(placeOf))
    const gone = this.all().filter((it) => !listed.has(placeOf(it)) && versionOf(it) <= listedVersion)
    const newer = items.filter((it) => versionOf(it) > versionOf(this.#objects.get(placeOf(it))))
    for (const object of [...gone, ...newer]) this.#remove(placeOf(object))
    for (const object of newer) this.#add(object)
    return [
      ...gone.map((object) => ({ object, deleted: true })),
      ...newer.map((object) => ({ object, deleted: false })),
    ]
  }

  #add(object: KubeObject): void {
    this.#objects.set(placeOf(object), object)
    for (const uid of ownersOf(object)) {
      const owned = this.#byOwner.get(uid) ?? new Map<string, KubeObject>()
      this.#byOwner.set(uid, owned.set(placeOf(object), object))
    }
  }

  #remove(place: string): void {
    const object = this.#objects.get(place)
    this.#objects.delete(place)
    for (const uid of object ? ownersOf(object) : []) this.#byOwner.get(uid)?.delete(place)
  }
}

function placeOf({ metadata }: KubeObject): string {
  return `${metadata.namespace ?? ''}/${metadata.name}`
}

export function ownersOf(object: KubeObject & { involvedObject?: { uid?: string } }): string[] {
  if (object.involvedObject?.uid) return [object.involvedObject.uid]
  return (object.metadata.ownerReferences ?? []).map((owner) => owner.uid)
}
