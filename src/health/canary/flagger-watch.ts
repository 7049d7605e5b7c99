import { isDeepStrictEqual } from 'node:util'
import parseDuration from 'parse-duration'
import { tolerate } from '../../clients/http/api-error.js'
import { describe, versionOf, type KubeObject, type Ref } from '../../model/objects.js'
import { Lookups } from '../diagnosis/lookups.js'
import type { PodWatch } from '../diagnosis/pod-watch.js'
import { progressing } from '../health.js'
import type { ResourceReader, Watcher } from '../resource-reader.js'
import type { CanaryView, CanaryWatch } from './canary.js'
import type { Feeds } from './feeds.js'
import { flaggerView, type Canary, type FlaggerSeen } from './flagger.js'
import { compareCopy, copiedConfigs, primaryOf, templateOf, writtenAt, type Config } from './primary.js'

/** One direct read of all that makes up a revision. */
interface Reading {
  configs: FlaggerSeen['configs']
  /** When the workload or its configuration was last written. */
  writtenAt: string
}

const DEFAULT_INTERVAL_MS = 60_000
const SHORTEST_INTERVAL_MS = 10_000
/** For Flagger to write what it has found at a tick. */
const TICK_MS = 5_000
/** In these phases, each of Flagger's ticks begins by comparing the workload with the hashes in the status. */
const COMPARING = ['Progressing', 'WaitingPromotion', 'Failed']

/** Follows a Canary, its workload and its primary, and remembers which statuses came after this revision. */
export class FlaggerWatch implements CanaryWatch {
  readonly #readings: Lookups<Reading>
  readonly #versions: Canary[] = []
  /** The Canary as it was just after this revision was first read. */
  #outset?: { revision: string; canary?: Canary }
  #lastChange?: { state: string; at: number }

  constructor(
    private readonly task: Watcher,
    private readonly reader: ResourceReader,
    private readonly feeds: Feeds,
    private readonly pods: PodWatch,
    private readonly refs: { canary: Ref; workload: Ref },
  ) {
    this.#readings = new Lookups(task.wakeup)
    feeds.of<Canary>(refs.canary).observe((version) => this.#versions.push(version))
  }

  look(round: number): CanaryView | 'unread' | undefined {
    const { feeds, refs } = this
    const canary = feeds.of<Canary>(refs.canary).current
    const workload = feeds.of(refs.workload).current
    const primary = feeds.of(primaryOf(refs.workload)).current
    const { phase, conditions } = canary?.status ?? {}
    const templates = [workload, primary].map((it) => [...templateOf(it)])
    const state = JSON.stringify([round, templates, phase, conditions, hashesOf(canary)])
    const reading = this.#readings.get(state, () => this.#read(round))?.answer
    if (!reading) return 'unread'
    if (!canary) return undefined

    const denied = [refs.workload, primaryOf(refs.workload)].find((ref) => feeds.isDenied(ref))
    if (denied) return unreadable(canary, denied)
    if (!workload)
      return { controller: canary, health: progressing(`${describe(refs.workload)} is not there`) }
    const hasWarnings = phase === 'Failed' || phase === 'Progressing' || phase === 'WaitingPromotion'
    const warnings = hasWarnings ? this.pods.warningsAbout(canary) : []
    if (!warnings) return 'unread'
    const history =
      this.task.settings.role === 'inspect'
        ? byTimestamps(canary, reading)
        : { phasesBefore: this.#phasesBefore(canary), isStill: this.#isStill(canary) }
    return flaggerView({ canary, workload, primary, configs: reading.configs, warnings, ...history })
  }

  /**
   * Flagger promotes by writing the copies, then the primary, then the phase. So copies that are read ahead of a
   * Canary at rest, which is read ahead of the primary, cannot be newer than that primary's pods.
   */
  async #read(round: number): Promise<Reading> {
    const { feeds, refs, reader } = this
    const primaryRef = primaryOf(refs.workload)
    const [workload, primary] = await Promise.all([feeds.find(refs.workload), feeds.read(primaryRef)])
    const get = (ref: Ref): Promise<Config | undefined> => reader.get<Config>(ref).catch(tolerate(403))
    const pairs = await Promise.all(
      (workload && primary ? copiedConfigs(workload, primary) : []).map(async (ref) => {
        const [original, copy] = await Promise.all([get(ref), get(primaryOf(ref))])
        return { ref, original, is: compareCopy(original, copy) }
      }),
    )
    const canary = await feeds.read<Canary>(refs.canary)
    await feeds.read(primaryRef)

    const originals = pairs.flatMap(({ original }) => original ?? [])
    const revision = JSON.stringify([round, [...templateOf(workload)], originals.map(({ data }) => data)])
    if (revision !== this.#outset?.revision) this.#outset = { revision, canary }
    const that = (is: string): Ref[] => pairs.flatMap((pair) => (pair.is === is ? pair.ref : []))
    const times = [workload ?? [], originals].flat().map((it) => writtenAt(it, 'flagger'))
    return {
      configs: { differing: that('differs'), hidden: that('hidden') },
      writtenAt: times.sort().at(-1) ?? '',
    }
  }

  /**
   * A tick that was under way when the revision arrived may still write about the one before. The tick after it
   * compares, and writes other hashes if the revision is new to it. So it takes two statuses with the same hashes.
   */
  #phasesBefore(canary: Canary): string[] {
    const outset = this.#outset?.canary
    const isBetween = (it: Canary): boolean =>
      versionOf(it) > versionOf(outset) &&
      versionOf(it) < versionOf(canary) &&
      [outset, canary].every((other) => !isDeepStrictEqual(it.status, other?.status))
    return this.#versions
      .filter((it) => isBetween(it) && isDeepStrictEqual(hashesOf(it), hashesOf(canary)))
      .map(({ status }) => status?.phase ?? '')
      .filter((phase) => COMPARING.includes(phase))
  }

  /** Flagger writes nothing at a tick that finds no change, or a gate still shut. */
  #isStill({ spec, status }: Canary): boolean {
    const { clock, wakeup } = this.task
    const state = JSON.stringify([this.#outset?.revision, status])
    if (state !== this.#lastChange?.state) this.#lastChange = { state, at: clock.now() }
    const interval = parseDuration(spec?.analysis?.interval ?? '') ?? DEFAULT_INTERVAL_MS
    return wakeup.reached(this.#lastChange.at + Math.max(interval, SHORTEST_INTERVAL_MS) + TICK_MS)
  }
}

/** `status` cannot wait for ticks. A phase that began after the last write is about that write. */
function byTimestamps({ status }: Canary, reading: Reading): Pick<FlaggerSeen, 'phasesBefore' | 'isStill'> {
  const { phase = '', conditions } = status ?? {}
  const isLater = (conditions?.[0]?.lastUpdateTime ?? '') > reading.writtenAt
  return { phasesBefore: isLater && COMPARING.includes(phase) ? [phase] : [], isStill: true }
}

function hashesOf(canary: Canary | undefined): unknown {
  return [canary?.status?.lastAppliedSpec, canary?.status?.trackedConfigs ?? {}]
}

function unreadable(canary: KubeObject, ref: Ref): CanaryView {
  const why = `only ${describe(ref)} shows what Flagger has promoted, and it could not be read`
  const blindSpot = { why, needs: `"get" on ${describe(ref)}`, weight: 'unknown' } as const
  return { controller: canary, health: { status: 'unknown', message: why }, blindSpot }
}
