import { isDeepStrictEqual } from 'node:util'
import { Refusal } from '../../base/errors.js'
import { Feeds } from '../../health/canary/feeds.js'
import { readCurrentSet } from '../../health/canary/rollout-watch.js'
import { steer, type RolloutAction } from '../../health/canary/steering.js'
import type { ResourceReader } from '../../health/resource-reader.js'
import { isObserved, templateIn, type Rollout } from '../../health/rules/rollout.js'
import { describe, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import type { Task } from '../../target/task.js'
import { pending, type Check } from '../../verdict/check.js'
import { establish } from '../../verdict/prove.js'
import type { Found } from './find.js'

/** A Rollout that the step has found, kept current through its target's own way to it. */
export class Followed {
  readonly ref: Ref
  readonly label: string

  private constructor(
    private readonly task: Task,
    readonly found: Found,
    readonly reader: ResourceReader,
    private readonly feeds: Feeds,
  ) {
    this.ref = refOf(found.rollout)
    this.label = describe(this.ref)
  }

  static async open(task: Task, found: Found): Promise<Followed> {
    const own = task.beside(found.owner.ref, found.owner.cluster)
    const driver = await task.drivers.for(own.target)
    const reader = (await driver.read(own))?.reader
    if (!reader) throw await driver.missing(own)
    const feeds = new Feeds(task, reader)
    await Promise.all([...new Set([found.rollout, found.workload])].map((it) => feeds.find(refOf(it))))
    return new Followed(task, found, reader, feeds)
  }

  /** Throws once it is no longer the version that was found. */
  get now(): Rollout {
    const { rollout, workload } = this.found
    const [now, holder] = [this.feeds.of<Rollout>(this.ref).current, this.#workload]
    if (
      now?.metadata.uid === rollout.metadata.uid &&
      now &&
      holder &&
      isDeepStrictEqual(templateIn(holder), templateIn(workload))
    )
      return now
    throw new Refusal(`${this.label} has been given another version, or deleted, during this run.`, 'blocked')
  }

  /** Waits until the controller has seen its spec, and it `holds`. */
  untilObserved(holds: (now: Rollout) => boolean = () => true): Promise<void> {
    const { rollout, workload } = this.found
    const unseen = pending(`${this.label} is observed`, `the controller to see this version of ${this.label}`)
    const look = async (): Promise<Check[]> => {
      const { now } = this
      const beside = {
        workload: workload === rollout ? undefined : this.#workload,
        currentSet: await readCurrentSet(this.reader, now),
      }
      return isObserved(now, beside) && holds(now) ? [] : [unseen]
    }
    return establish(this.task, [look])
  }

  /** Gives whether it was still due. */
  steer(action: RolloutAction, isDue: (now: Rollout) => boolean): Promise<boolean> {
    return steer(this.reader, this.feeds.of(this.ref), action, () => isDue(this.now))
  }

  get #workload(): KubeObject | undefined {
    return this.feeds.of(refOf(this.found.workload)).current
  }
}
