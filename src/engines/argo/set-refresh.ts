import { tolerate } from '../../http/api-error.js'
import type { Feed } from '../../kube/feed.js'
import { annotationOf, conditionOf, isTrue, keyOf, type KubeObject } from '../../model/objects.js'
import { awaiting, type Task } from '../task.js'

const REFRESH = 'argocd.argoproj.io/application-set-refresh'

type SetRefresh = 'done' | 'forbidden' | 'failed'

export function errorOf(set: KubeObject | undefined): string | undefined {
  if (!isTrue(set, 'ErrorOccurred')) return undefined
  return conditionOf(set, 'ErrorOccurred')?.message ?? 'it has an error.'
}

/** Has an ApplicationSet's generators read Git again. Its Applications share one request for each `occasion`. */
export async function refreshSet<T extends KubeObject>(
  task: Task,
  feed: Feed<T>,
  occasion = '',
): Promise<SetRefresh> {
  const key = `refresh ${keyOf(feed.ref)} ${feed.current?.metadata.generation} ${occasion}`
  const outcome = await task.once(key, () => refresh(task, feed))
  await feed.reread()
  return outcome
}

async function refresh<T extends KubeObject>(task: Task, feed: Feed<T>): Promise<SetRefresh> {
  const { wakeup, clock, request } = task
  const wasFailing = Boolean(errorOf(feed.current))
  const asked = await feed
    .update(() => ({ metadata: { annotations: { [REFRESH]: 'true' } } }))
    .catch(tolerate(403))
  if (!asked) return 'forbidden'
  // A set that fails keeps the request, so an old failure stands if it is still there after the grace period.
  const blameAt = clock.now() + (wasFailing ? request.grace : 0)
  return wakeup.until((): SetRefresh | undefined => {
    if (!annotationOf(feed.current, REFRESH)) return 'done'
    // One invalid Application does not stop the pass.
    const isPartial = conditionOf(feed.current, 'ErrorOccurred')?.reason === 'ApplicationValidationError'
    if (errorOf(feed.current) && !isPartial && wakeup.reached(blameAt)) return 'failed'
    return awaiting(task, 'the ApplicationSet controller')
  })
}
