import type { ContainerSpec, ContainerStatus } from '../src/model/pods.js'

/** What the simulated node does with an image named `lab/<behaviour>:<any tag>`. Any other image just works. */
type Behaviour =
  | 'ready'
  | 'slow'
  | 'unready'
  | 'crash'
  | 'oom'
  | 'flap'
  | 'dies'
  | 'lapses'
  | 'unpullable'
  | 'fail'
  | 'fails-once'

export interface Moment {
  status: ContainerStatus
  /** When the container's state next changes, in ms since the pod started. */
  until?: number
}

const RESTART_MS = 1_000
const MOST_RESTARTS = 4

export function behaviourOf({ image }: ContainerSpec): Behaviour {
  return (/^lab\/([\w-]+)/.exec(image)?.[1] ?? 'ready') as Behaviour
}

export function settingOf(container: ContainerSpec, name: string): string | undefined {
  return container.env?.find((variable) => variable.name === name)?.value
}

/** A container's status `age` ms after its pod started. `runsOnce`: a Job's container, or an init container. */
export function momentOf(
  container: ContainerSpec,
  behaviour: Behaviour,
  startedAt: number,
  age: number,
  runsOnce: boolean,
): Moment {
  const { name, image } = container
  const base = { name, image, imageID: '', ready: false, restartCount: 0 }
  const at = (ms: number): string => new Date(startedAt + ms).toISOString()
  const running = (ready: boolean, since = 0): ContainerStatus => ({
    ...base,
    ready,
    started: true,
    state: { running: { startedAt: at(since) } },
  })
  const exit = (exitCode: number, reason: string): ContainerStatus['state'] => ({
    terminated: { exitCode, reason, startedAt: at(0), finishedAt: at(0) },
  })
  const backOff = (restartCount: number): ContainerStatus => ({
    ...base,
    restartCount,
    state: {
      waiting: { reason: 'CrashLoopBackOff', message: `back-off restarting failed container=${name}` },
    },
    lastState: behaviour === 'oom' ? exit(137, 'OOMKilled') : exit(1, 'Error'),
  })
  const works = runsOnce ? { ...base, state: exit(0, 'Completed') } : running(true)
  const lasts = Number(settingOf(container, 'SECONDS') ?? (behaviour === 'fail' ? 1 : 3)) * 1000
  const turn = Math.floor(age / RESTART_MS) + 1

  switch (behaviour) {
    case 'slow':
      return age < lasts ? { status: running(false), until: lasts } : { status: works }
    case 'unready':
      return { status: running(false) }
    case 'crash':
    case 'oom':
      return turn < MOST_RESTARTS
        ? { status: backOff(turn), until: turn * RESTART_MS }
        : { status: backOff(MOST_RESTARTS) }
    case 'flap': {
      // Without a readiness probe, a crashing container is Ready for a moment after each restart.
      const restarted = { ...running(true, age), restartCount: turn, lastState: exit(1, 'Error') }
      return { status: turn % 2 === 0 ? restarted : backOff(turn), until: turn * RESTART_MS }
    }
    case 'dies':
      if (age < lasts) return { status: works, until: lasts }
      return age < lasts + RESTART_MS
        ? { status: { ...base, state: exit(1, 'Error') }, until: lasts + RESTART_MS }
        : { status: backOff(1) }
    case 'lapses':
      return age < lasts ? { status: works, until: lasts } : { status: running(false) }
    case 'unpullable':
      return {
        status: {
          ...base,
          state: {
            waiting: {
              reason: image.endsWith(':') ? 'InvalidImageName' : 'ImagePullBackOff',
              message: `Back-off pulling image "${image}"`,
            },
          },
        },
      }
    case 'fail':
      return age < lasts
        ? { status: running(false), until: lasts }
        : { status: { ...base, state: exit(1, 'Error') } }
    default:
      return { status: works }
  }
}

/** The reason and message of the event that a kubelet sends about a container in this state. */
export function warningOf(
  container: ContainerSpec,
  { state, ready }: ContainerStatus,
): [string, string] | undefined {
  const reason = state?.waiting?.reason
  if (reason === 'CrashLoopBackOff')
    return ['BackOff', `Back-off restarting failed container ${container.name}`]
  if (reason === 'ImagePullBackOff') return ['Failed', `Failed to pull image "${container.image}": not found`]
  const isFailing =
    container.readinessProbe && !ready && ['unready', 'lapses'].includes(behaviourOf(container))
  return isFailing
    ? ['Unhealthy', 'Readiness probe failed: HTTP probe failed with statuscode: 503']
    : undefined
}
