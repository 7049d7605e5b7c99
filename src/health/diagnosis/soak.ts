import { sumBy } from 'es-toolkit/math'
import { duration } from '../../base/text.js'
import { conditionOf, type KubeObject } from '../../model/objects.js'
import { isLivenessKill, type Pod, type PodSpec, type WarningEvent } from '../../model/pods.js'
import { timeOf, worstFirst, type Cause } from './cause.js'
import { death, failuresOf, periodOf } from './container-cause.js'
import { containersIn, type Container } from './containers.js'
import { about, podFailure } from './pod-cause.js'

/** Kubernetes calls a container without a readiness probe ready the moment that it starts. */
const UNPROBED_MS = 10_000
/** `auto` awaits the first try of a liveness probe that starts no later than this. */
const LONGEST_DELAY_MS = 60_000
/** For a probe to time out, and for its event to arrive. */
const PROBE_LAG_MS = 3_000
/** For a busy kubelet to act on a probe's last failure. */
const KILL_LAG_MS = 20_000

const KILLED: Cause = {
  cause: 'liveness-probe',
  severity: 'may-heal',
  summary: 'is killed by its liveness probe',
  log: 'current',
}

/** A container as it was when its soak began. */
interface Outset {
  endsAt: number
  restarts: number
  readySince?: string
  /** Kept, since the container may look well again by the next look. */
  hasLapsed?: boolean
  liveness?: Liveness
  isOver?: boolean
}

interface Liveness {
  failures: number
  /** Of the last one, by our clock. */
  failedAt: number
}

/** Holds containers to staying healthy. It knows only what it is shown, and has no clock. */
export class Soak {
  readonly #outsets = new Map<string, Outset>()
  /** Containers whose soak had yet to begin at the last look. */
  readonly #due = new Set<string>()

  constructor(private readonly length: number | 'auto') {}

  covers({ spec }: KubeObject<{ template?: { spec?: PodSpec } } & Partial<PodSpec>>): boolean {
    if (this.length !== 'auto') return this.length > 0
    // A Rollout may take its template from another object.
    const { containers, initContainers = [] } = spec?.template?.spec ?? spec ?? {}
    const sidecars = initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always')
    return !containers || [...containers, ...sidecars].some(({ readinessProbe }) => !readinessProbe)
  }

  /** `soaking` until the pod has passed, or a certain failure. */
  causeOf(pod: Pod, events: readonly WarningEvent[], now: number): Cause | undefined {
    const causes = containersIn(pod, events).flatMap((container) => {
      const key = `${pod.metadata.uid} ${container.spec.name}`
      const outset = this.#outsets.get(key) ?? this.#begin(key, pod, container, now)
      if (!outset) return []
      // Events lag, so word of a failing liveness probe may come only with the read that follows the soak.
      const failure = outset.isOver ? killOf(container) : this.#failure(pod, container, outset)
      const cause = failure ?? this.#remainder(container, outset, now)
      outset.isOver ||= !cause
      this.#outsets.set(key, outset)
      return cause ?? []
    })
    return worstFirst(causes)[0]
  }

  #begin(key: string, pod: Pod, { spec, status, life }: Container, now: number): Outset | undefined {
    const { length } = this
    if (life !== 'service' || length === 0 || (length === 'auto' && spec.readinessProbe)) return undefined
    const [running, ready] = [status.state?.running, conditionOf(pod, 'Ready')]
    const wasDue = this.#due.delete(key)
    if (!running || (length !== 'auto' && ready?.status !== 'True')) return void this.#due.add(key)
    // A run of a crash loop that began before this step may die of what the step has just mended.
    if (!status.ready || (length === 'auto' && !wasDue && status.restartCount)) return undefined
    const readySince = length === 'auto' ? undefined : ready?.lastTransitionTime
    // A busy kubelet reports a start late, and a death as late. Its clock may also differ from ours.
    const since = wasDue ? now : Math.min(now, Math.max(timeOf(running.startedAt), timeOf(readySince)))
    const span = length === 'auto' ? UNPROBED_MS : length
    // The kubelet's first try comes within one period after the delay.
    const probe = spec.livenessProbe
    const delay = (probe?.initialDelaySeconds ?? 0) * 1000
    const isHeardOut = probe && delay <= (length === 'auto' ? LONGEST_DELAY_MS : span)
    const endsAt = since + Math.max(span, isHeardOut ? delay + periodOf(probe) + PROBE_LAG_MS : 0)
    return { endsAt, restarts: status.restartCount ?? 0, readySince }
  }

  #failure(pod: Pod, container: Container, outset: Outset): Cause | undefined {
    const { state, ready, restartCount = 0 } = container.status
    const certain = (cause: Cause | undefined): Cause | undefined =>
      cause && { ...cause, severity: 'certain', summary: `${cause.summary}, ${this.#when}` }
    if (pod.status?.phase === 'Failed') return certain(podFailure(pod))
    if (!state?.running || restartCount > outset.restarts) return certain(about(container, death(container)))
    const kill = killOf(container)
    if (kill) return certain(kill)
    // A lapse too short to be seen still moves the time of the pod's condition.
    const condition = conditionOf(pod, 'Ready')
    const hasMoved = outset.readySince && condition?.lastTransitionTime !== outset.readySince
    outset.hasLapsed ||= !ready || Boolean(hasMoved && condition?.status === 'True')
    const lapse = {
      cause: 'probe',
      severity: 'certain',
      summary: 'stops being ready',
      log: 'current',
    } as const
    return outset.hasLapsed ? certain(about(container, lapse)) : undefined
  }

  /** A liveness probe takes a while to kill, so a soak does not end while one is failing. */
  #remainder(container: Container, outset: Outset, now: number): Cause | undefined {
    const { name } = container.spec
    outset.liveness = livenessOf(container, outset, now)
    const doubtEndsAt = livenessDoubt(container, outset.liveness)
    const changesAt = Math.max(outset.endsAt, doubtEndsAt)
    if (now >= changesAt) return undefined
    const summary =
      now < doubtEndsAt
        ? `${container.label} is failing its liveness probe`
        : this.length === 'auto'
          ? `${container.label} has no readiness probe, so it must stay up for ${duration(UNPROBED_MS)}${container.spec.livenessProbe ? ', and pass its first liveness probe' : ''}`
          : `its pods must stay healthy for ${duration(this.length)}`
    return { cause: 'soak', severity: 'soaking', summary, container: name, changesAt }
  }

  get #when(): string {
    return this.length === 'auto'
      ? 'during the "soak" of a container without a readiness probe'
      : `during its "soak" of ${duration(this.length)}`
  }
}

/** While it shuts down, a container stays Ready and is probed no more. */
function killOf(container: Container): Cause | undefined {
  const [kill, running] = [container.events.findLast(isLivenessKill), container.status.state?.running]
  const isDying = kill && running && timeOf(kill.lastTimestamp) > timeOf(running.startedAt)
  return isDying ? about(container, KILLED) : undefined
}

/** A failure that comes while we watch is dated by its arrival, since the kubelet's clock may differ from ours. */
function livenessOf({ events }: Container, { liveness: known }: Outset, now: number): Liveness {
  const reports = failuresOf('liveness', events)
  const failures = sumBy(reports, ({ count = 1 }) => count)
  if (!known) return { failures, failedAt: Math.min(now, timeOf(reports.at(-1)?.lastTimestamp)) }
  return failures > known.failures ? { failures, failedAt: now } : known
}

/** Until when a failure of the liveness probe may yet turn out to be a kill. */
function livenessDoubt(
  { spec: { livenessProbe: probe } }: Container,
  { failures, failedAt }: Liveness,
): number {
  if (!probe || failures === 0) return 0
  const mayBeLast = failures >= (probe.failureThreshold ?? 3)
  return failedAt + Math.max(periodOf(probe) + PROBE_LAG_MS, mayBeLast ? KILL_LAG_MS : 0)
}
