import { compact, groupBy } from 'es-toolkit/array'
import type { ResourceReader, Watcher } from '../health/resource-reader.js'
import type { Survey } from '../health/survey.js'
import { tolerate } from '../clients/http/api-error.js'
import { groupKind, keyOf, refOf, type KubeObject, type Ref } from '../model/objects.js'
import { matchesAny } from '../model/patterns.js'
import type { Deployer } from './alterations.js'
import type { IntactSeen, Sample } from './intact.js'

/** From this many objects of one kind and namespace, one list costs less than a read of each. */
const FEWEST_LISTED = 10

/** Remembers what a deploy wrote, and reads it again for the `intact` gate. What cannot be read is left out. */
export class Written {
  readonly #first = new Map<string, KubeObject>()

  constructor(
    private readonly task: Watcher,
    private readonly reader: ResourceReader | undefined,
    private readonly deployer: Deployer,
  ) {}

  /** For a version that is known to follow the write. Lists and watches drop the field managers, and are of no use. */
  note(object: KubeObject | undefined): void {
    const key = object?.metadata.managedFields && keyOf(refOf(object))
    if (key && !this.#first.has(key)) this.#first.set(key, object)
  }

  /** Saves a read of what the health monitor has just read. */
  noteFrom(survey: Survey): void {
    for (const { object } of survey.all) this.note(object)
  }

  /** Reads those that nothing has noted. */
  async noteAll(refs: readonly Ref[]): Promise<void> {
    await this.observe(refs.filter((ref) => !this.#first.has(keyOf(ref))))
  }

  /** Whether the spec of a surveyed object has changed since it was noted. */
  hasMoved(ref: Ref, survey: Survey): boolean {
    const [first, live] = [this.#first.get(keyOf(ref)), survey.of(ref)?.object]
    return Boolean(first && first.metadata.generation !== live?.metadata.generation)
  }

  /** For when another revision takes the place of this one. */
  forget(): void {
    this.#first.clear()
  }

  async observe(refs: readonly Ref[]): Promise<IntactSeen> {
    const counted = refs.filter((ref) => !matchesAny(this.task.goal.ignoreResources, ref))
    const groups = Object.values(groupBy(counted, (ref) => `${groupKind(ref)}/${ref.namespace}`))
    const samples = (await Promise.all(groups.map((group) => this.#read(group)))).flat()
    for (const { live } of samples) this.note(live)
    return { deployer: this.deployer, samples }
  }

  async #read(refs: readonly Ref[]): Promise<Sample[]> {
    const { reader } = this
    const [one] = refs
    if (!reader || !one) return []
    // Taken ahead of the read, which must not be compared with a later one.
    const samples = refs.map((ref) => ({ ref, first: this.#first.get(keyOf(ref)) }))
    try {
      const listed =
        refs.length < FEWEST_LISTED ? undefined : await reader.list?.(one).catch(tolerate(403, 404))
      const byName = new Map(listed?.map((object) => [object.metadata.name, object]))
      for (const ref of refs) reader.noteApplied?.(ref)
      const read = (it: Sample): Promise<Sample | undefined> =>
        Promise.resolve(byName.get(it.ref.name) ?? reader.get(it.ref)).then(
          (live) => ({ ...it, live }),
          tolerate(403),
        )
      return compact(await Promise.all(samples.map(read)))
    } catch (error) {
      // Another cluster may be out of the runner's reach, but one that has answered must answer again.
      if (reader.isRemote && this.#first.size === 0) return []
      throw error
    }
  }
}
