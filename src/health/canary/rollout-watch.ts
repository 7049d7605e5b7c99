import { compact, sortBy, uniqBy } from 'es-toolkit/array'
import { tolerate } from '../../clients/http/api-error.js'
import { ANALYSIS_RUN } from '../../model/kinds.js'
import { annotationOf, describe, type KubeObject, type Ref } from '../../model/objects.js'
import { Lookups } from '../diagnosis/lookups.js'
import { ROLLOUT_HASH } from '../diagnosis/troubles.js'
import { progressing, type Health } from '../health.js'
import type { ResourceReader, Watcher } from '../resource-reader.js'
import {
  isAborted,
  isObserved,
  isPromoted,
  pauseOf,
  replicaSetOf,
  ROLLOUT_REVISION,
  templateIn,
  type Rollout,
} from '../rules/rollout.js'
import { jobOf, type AnalysisRun } from './analysis.js'
import { workloadOf, type BlindSpot, type CanaryView, type CanaryWatch } from './canary.js'
import type { Feeds } from './feeds.js'
import { currentRuns, rolloutProgress } from './rollout.js'
import { isSameVersion, steer, wouldRetrySkipPause } from './steering.js'

const NOT_RETRIED_YET = progressing(
  'it is retried once its aborted pods are gone, since it would skip its pause before',
)

/** Follows a Rollout, the workload that holds its template, and its analyses. */
export class RolloutWatch implements CanaryWatch {
  readonly #reads: Lookups<unknown>
  readonly #earlierRuns: Lookups<AnalysisRun[] | undefined>
  readonly #sets: Lookups<KubeObject | undefined>
  readonly #runNames = new Set<string>()
  /** The Rollout as it was when its controller was first known to have seen this revision. */
  #first?: Rollout

  constructor(
    private readonly task: Watcher,
    private readonly reader: ResourceReader,
    private readonly feeds: Feeds,
    private readonly ref: Ref,
  ) {
    this.#reads = new Lookups(task.wakeup)
    this.#sets = new Lookups(task.wakeup)
    this.#earlierRuns = new Lookups(task.wakeup)
  }

  look(round: number): CanaryView | 'unread' | undefined {
    const { feeds, ref } = this
    if (!this.#reads.get(`rollout ${round}`, () => feeds.read(ref))) return 'unread'
    const rollout = feeds.of<Rollout>(ref).current
    if (!rollout) return undefined
    const named = workloadOf(rollout)
    if (named && !this.#reads.get(`${describe(named)} ${round}`, () => feeds.find(named))) return 'unread'
    const workload = named && feeds.of(named).current
    const state = [
      rollout.metadata.uid,
      rollout.status?.currentPodHash,
      annotationOf(rollout, ROLLOUT_REVISION),
    ].join()
    const currentSet = this.#sets.get(state, () => readCurrentSet(this.reader, rollout))
    if (!currentSet) return 'unread'
    const beside = { workload, currentSet: currentSet.answer }
    const isCurrent = isObserved(rollout, beside)
    if (isCurrent) this.#first ??= rollout
    const retry = this.#retry(rollout)
    if (retry === 'writing') return 'unread'
    const { runs, job, isWhole } = this.#analyses(rollout)
    const health =
      retry === 'too early'
        ? NOT_RETRIED_YET
        : this.#forGoal(rolloutProgress({ rollout, runs, ...beside }), rollout)
    // A red verdict waits for its reason.
    if (!isWhole && health.status !== 'progressing') return 'unread'
    const template = templateIn(workload ?? rollout)
    const running = isCurrent ? { ...rollout, spec: { ...rollout.spec, template } } : undefined
    const blindSpot = named && !workload && health.status === 'healthy' ? unreadable(named) : undefined
    return {
      controller: rollout,
      workload: named ? workload : rollout,
      health,
      isObserved: isCurrent,
      running,
      serving: running,
      job,
      blindSpot,
      wasRetried: retry === 'done',
    }
  }

  #forGoal(health: Health, rollout: Rollout): Health {
    const { level, retriesAborted } = this.task.goal
    if (level === 'paused' && health.status === 'suspended' && pauseOf(rollout) === 'planned')
      return { ...health, status: 'healthy', isPaused: true }
    const wasAborted = health.certain && this.#first && isAborted(this.#first) && !retriesAborted
    return wasAborted
      ? { ...health, message: `${health.message}. A deploy with "reset: true" tries it again` }
      : health
  }

  /** Only an abort that was there at the first look is retried, and only once. */
  #retry(rollout: Rollout): 'too early' | 'writing' | 'done' | undefined {
    const first = this.#first
    if (!first || !isAborted(first) || !this.task.goal.retriesAborted) return undefined
    const isDue = (now: Rollout): boolean =>
      isAborted(now) && isSameVersion(first, now) && now.status?.abortedAt === first.status?.abortedAt
    if (isDue(rollout) && wouldRetrySkipPause(rollout)) return 'too early'
    const written = this.#reads.get('retry', () =>
      steer(this.reader, this.feeds.of(this.ref), 'retry', isDue),
    )
    return written ? (written.answer ? 'done' : undefined) : 'writing'
  }

  #analyses(rollout: Rollout): { runs: AnalysisRun[]; job?: KubeObject; isWhole: boolean } {
    const { feeds, reader, task } = this
    const { namespace } = this.ref
    const { currentPodHash: hash, phase } = rollout.status ?? {}
    const refTo = (name: string): Ref => ({ ...ANALYSIS_RUN, namespace, name })
    // Each is read again when the phase changes, since its watch may not yet show what made the Rollout stop.
    const isRead = (ref: Ref): boolean =>
      Boolean(this.#reads.get(`${ref.name} ${phase}`, () => feeds.read(ref)))
    const current = currentRuns(rollout)
    for (const name of current) this.#runNames.add(name)
    const earlier = isPromoted(rollout)
      ? { answer: [] }
      : this.#earlierRuns.get(`${hash}`, () =>
          reader.search({ ...ANALYSIS_RUN, namespace, labelSelector: `${ROLLOUT_HASH}=${hash}` }),
        )
    const followed = compact([...this.#runNames].map((name) => feeds.of<AnalysisRun>(refTo(name)).last))
    const runs = uniqBy([...followed, ...(earlier?.answer ?? [])], ({ metadata }) => metadata.name).filter(
      (run) =>
        annotationOf(run, ROLLOUT_REVISION) === annotationOf(rollout, ROLLOUT_REVISION) &&
        run.metadata.ownerReferences?.some(({ uid }) => uid === rollout.metadata.uid),
    )
    const [job] = compact(runs.filter(({ metadata }) => current.includes(metadata.name)).map(jobOf))
    if (current.some((name) => feeds.isDenied(refTo(name))))
      task.warnIfRed(
        `With "get" on analysisruns in ${namespace}, a failure would name its metric and values.`,
      )
    const reads = [...current.map(refTo), ...compact([job])].map(isRead)
    return {
      runs: sortBy(runs, [({ metadata }) => metadata.creationTimestamp, ({ metadata }) => metadata.name]),
      job: job && feeds.of(job).current,
      isWhole: earlier !== undefined && reads.every(Boolean),
    }
  }
}

/** Undefined also if it may not be read. */
export function readCurrentSet(reader: ResourceReader, rollout: Rollout): Promise<KubeObject | undefined> {
  return reader.get(replicaSetOf(rollout, 'currentPodHash')).catch(tolerate(403))
}

function unreadable(workload: Ref): BlindSpot {
  const why = `its pod template is in ${describe(workload)}, which could not be read`
  return { why, needs: `"get" on ${describe(workload)}`, weight: 'unknown' }
}
