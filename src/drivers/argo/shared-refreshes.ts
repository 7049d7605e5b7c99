import { tolerate } from '../../clients/http/api-error.js'
import type { Feed } from '../../clients/kube/feed.js'
import {
  annotationOf,
  conditionOf,
  describe,
  isTrue,
  keyOf,
  type KubeObject,
  type Ref,
} from '../../model/objects.js'
import type { Expectation } from '../../model/revisions.js'
import { failing, pending, type Check } from '../../verdict/check.js'
import { tryToEstablish, type Wait } from '../../verdict/prove.js'
import { awaiting, type Task, type Reach } from '../../target/task.js'
import type { Application } from './application.js'
import { WatchedApp, watchObject } from './watched-app.js'

const SET_REFRESH = 'argocd.argoproj.io/application-set-refresh'

type Outcome = 'done' | 'forbidden' | 'failed'

/** The Applications of one parent or set share one refresh of it for each occasion. */
export class SharedRefreshes {
  wasParentForbidden = false
  readonly #started = new Map<string, Promise<Outcome>>()

  constructor(private readonly taskFor: (target: Ref) => Task) {}

  once(ref: Ref, occasion: unknown, refresh: (task: Task) => Promise<Outcome>): Promise<Outcome> {
    const key = `${keyOf(ref)} ${JSON.stringify(occasion)}`
    const started = this.#started.get(key) ?? refresh(this.taskFor(ref))
    this.#started.set(key, started)
    return started
  }
}

/** Gives false without the permission. */
export async function refreshParent(
  task: Reach & Wait,
  feed: Feed<Application>,
  commits?: readonly Expectation[],
): Promise<boolean> {
  const shared = task.shared(SharedRefreshes)
  awaiting(task, `Argo CD to compare ${describe(feed.ref)}, which configures it, with its source`)
  const outcome = await shared.once(feed.ref, commits, async (own) =>
    (await new WatchedApp(own, await watchObject(own)).refreshIfAllowed()) ? 'done' : 'forbidden',
  )
  awaiting(task)
  shared.wasParentForbidden ||= outcome === 'forbidden'
  await feed.reread()
  return outcome === 'done'
}

export function errorOf(set: KubeObject | undefined): string | undefined {
  if (!isTrue(set, 'ErrorOccurred')) return undefined
  return conditionOf(set, 'ErrorOccurred')?.message ?? 'it has an error.'
}

/** Has an ApplicationSet's generators read Git again. */
export async function refreshSet(
  task: Reach & Wait,
  feed: Pick<Feed, 'ref' | 'current' | 'reread'>,
  commits?: readonly Expectation[],
): Promise<Outcome> {
  awaiting(task, 'the ApplicationSet controller')
  const outcome = await task
    .shared(SharedRefreshes)
    .once(feed.ref, [feed.current?.metadata.generation, commits], regenerate)
  awaiting(task)
  await feed.reread()
  return outcome
}

async function regenerate(task: Task): Promise<Outcome> {
  const feed = await watchObject<KubeObject>(task)
  // A set that fails keeps the request, so an old failure stands only if it is still there after the grace period.
  const patienceMs = errorOf(feed.current) ? undefined : 0
  const asked = await feed
    .update(() => ({ metadata: { annotations: { [SET_REFRESH]: 'true' } } }))
    .catch(tolerate(403))
  if (!asked) return 'forbidden'
  const hasGenerated = (): Check[] => {
    if (!annotationOf(feed.current, SET_REFRESH)) return []
    // One invalid Application does not stop the pass.
    const error =
      conditionOf(feed.current, 'ErrorOccurred')?.reason !== 'ApplicationValidationError' &&
      errorOf(feed.current)
    return [
      error
        ? failing('it has generated', error, { patienceMs })
        : pending('it has generated', 'its controller'),
    ]
  }
  return (await tryToEstablish(task, [hasGenerated])) ? 'failed' : 'done'
}
