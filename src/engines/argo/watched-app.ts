import { Refusal } from '../../base/errors.js'
import { HealthMonitor } from '../../health/monitor.js'
import { tolerate } from '../../http/api-error.js'
import type { Cluster } from '../../kube/cluster.js'
import { Feed } from '../../kube/feed.js'
import { annotationOf, describe } from '../../model/objects.js'
import { awaiting, type Task } from '../task.js'
import { isGit, sourcesOf, type Application } from './application.js'
import { hasEnded, keyOfState, NO_MEMORY, remember } from './operation-memory.js'
import { Reminder } from './reminder.js'

const REFRESH = 'argocd.argoproj.io/refresh'
const HYDRATE = 'argocd.argoproj.io/hydrate'

export async function watchApplication(task: Task): Promise<Feed<Application>> {
  const feed = new Feed<Application>(task.cluster, task.target, task.wakeup)
  await feed.follow(task.inFleet)
  // A shared watch may not yet show what a parent has just applied.
  if (task.isChild || !feed.current) await feed.reread()
  return feed
}

/** An Application from the moment that a run first read it. */
export class WatchedApp {
  readonly label: string
  /** As first read. */
  readonly first: Application
  readonly destination?: Cluster
  readonly monitor: HealthMonitor
  memory = NO_MEMORY

  constructor(
    readonly task: Task,
    readonly feed: Feed<Application>,
  ) {
    this.label = describe(task.target)
    this.first = this.existing
    this.destination = task.clusterFor(this.first.spec.destination)
    this.monitor = new HealthMonitor(task, this.destination)
    feed.observe((app) => {
      this.memory = remember(this.memory, app)
      task.publish({ conditions: app.status?.conditions?.map(({ type, message }) => ({ type, message })) })
    })
  }

  /** The newest version, for operations that also make sense while it is being deleted. */
  get existing(): Application {
    const app = this.feed.current
    if (!app || (this.first && app.metadata.uid !== this.first.metadata.uid))
      throw new Refusal('it was deleted during this run.')
    return app
  }

  /** The newest version. Throws if the controller can no longer act on it. */
  get now(): Application {
    const app = this.existing
    if (app.metadata.deletionTimestamp) {
      throw new Refusal(
        `it is being deleted, held by the finalizers ${app.metadata.finalizers?.join(', ') ?? '(none)'}.`,
      )
    }
    if (skipsReconcile(app)) {
      throw new Refusal(
        'Argo CD ignores it while it has the annotation argocd.argoproj.io/skip-reconcile. Remove that.',
        'blocked',
      )
    }
    return app
  }

  /** Whether an operation had already ended when this run began. */
  predatesRun(key: string): boolean {
    const state = this.first.status?.operationState
    return Boolean(state && hasEnded(state) && keyOfState(state) === key)
  }

  /** Ends after a comparison that began after this call. */
  async refresh(options: { hard?: boolean; hydrate?: boolean; quietly?: boolean } = {}): Promise<void> {
    const type = options.hard ? 'hard' : 'normal'
    const annotations = { [REFRESH]: type, ...(options.hydrate && { [HYDRATE]: 'normal' }) }
    // A comparison that began on someone else's request would take ours away with it.
    do await this.refreshEnded(options.quietly)
    while (
      !(await this.feed.update(() => (isRefreshing(this.now) ? undefined : { metadata: { annotations } })))
    )
    await this.refreshEnded(options.quietly)
  }

  /** Gives false without the permission. */
  async refreshIfAllowed(): Promise<boolean> {
    return (
      (await this.refresh()
        .then(() => true)
        .catch(tolerate(403))) ?? false
    )
  }

  async refreshEnded(quietly = false): Promise<void> {
    const reminder = new Reminder(this.task)
    await this.task.wakeup.until(() => {
      if (!quietly) awaiting(this.task, "Argo CD's controller to compare it with its source")
      return !isRefreshing(this.now) || reminder.whileUnanswered()
    })
  }

  /** One revision for the output: the Git commit if there is just one, and for a hydrated app the dry commit. */
  show(revisions: readonly string[]): string | undefined {
    const app = this.feed.last ?? this.first
    const hydrations = [app, this.first].map(({ status }) => status?.sourceHydrator?.lastSuccessfulOperation)
    const dry = hydrations.find((hydration) => hydration?.hydratedSHA === revisions[0])?.drySHA
    const sources = sourcesOf(app)
    const commits = new Set(revisions.filter((_, index) => sources[index] && isGit(sources[index])))
    return dry ?? ([...(commits.size === 1 ? commits : new Set(revisions))].join(',') || undefined)
  }
}

export function skipsReconcile(app: Application): boolean {
  return /^(true|1|t)$/i.test(annotationOf(app, 'argocd.argoproj.io/skip-reconcile') ?? '')
}

function isRefreshing(app: Application): boolean {
  return annotationOf(app, REFRESH) !== undefined
}

/** When a refresh ends and its own annotations were the only ones, Argo CD also removes any that came meanwhile. */
export function wouldLoseAnnotation(app: Application): boolean {
  const names = Object.keys(app.metadata.annotations ?? {})
  return isRefreshing(app) && names.every((name) => name === REFRESH || name === HYDRATE)
}
