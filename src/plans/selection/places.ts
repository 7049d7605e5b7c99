import { compact, uniq } from 'es-toolkit/array'
import { memoize } from 'es-toolkit/function'
import { omit } from 'es-toolkit/object'
import { sleep } from '../../base/clock.js'
import { messageOf, Refusal } from '../../base/errors.js'
import { hasStatus } from '../../clients/http/api-error.js'
import type { Ref } from '../../model/objects.js'
import type { Selection } from '../../model/request.js'
import type { Task, Work } from '../../target/task.js'

/** A target, or with `failure` one in a place that could not be searched. */
export type Found = Ref & { failure?: Refusal }

/** The part of a selection that is about one place, and a task there. */
export interface Share {
  task: Task
  selection: Selection
}

const QUICK_MS = 2_000
const PAUSE_MS = 500

export function sharesOf(task: Task, selection: Selection): Share[] {
  // Two spellings of a place give one task.
  const placeOf = (place: string | undefined): string | undefined =>
    task.beside({ ...task.target, place }).target.place
  const named = compact(selection.targets.map(({ place }) => place && placeOf(place)))
  return uniq([...task.places, ...named]).map((place) => {
    const isChosen = task.places.includes(place)
    const targets = selection.targets.filter((it) => (it.place ? placeOf(it.place) === place : isChosen))
    const searches = isChosen ? {} : { selector: undefined, fromRepository: undefined }
    return {
      task: { ...task.beside({ ...task.target, place }), log: task.log },
      selection: { ...selection, ...searches, targets },
    }
  })
}

/**
 * Why the task's place cannot be reached, if it cannot. For where other places wait for this one, so it has none of
 * the patience of a request.
 */
export async function whyUnreachable(task: Task): Promise<Refusal | undefined> {
  const { argoServer, cluster, clock, signal } = task
  const [api, path] = argoServer
    ? [argoServer.client.api, '/api/version']
    : [cluster.connection.api, '/version']
  const attempt = (): Promise<Refusal | undefined> =>
    api.text({ method: 'GET', path }, signal, false).then(
      () => undefined,
      (error: unknown) => {
        signal.throwIfAborted()
        return hasStatus(error, 403, 404) ? undefined : new Refusal(messageOf(error))
      },
    )
  const startedAt = clock.now()
  const failure = await attempt()
  return failure && clock.now() - startedAt < QUICK_MS
    ? sleep(clock, PAUSE_MS, signal).then(attempt)
    : failure
}

/** For what one write serves in several places, where one that is down must be left out, and not hold it up. */
export function whyEachIsUnreachable(task: Task, refs: readonly Ref[]): Promise<(Refusal | undefined)[]> {
  const hasSeveral = uniq(refs.map(({ place }) => place)).length > 1
  const ask = memoize(async (place: string | undefined) =>
    hasSeveral ? whyUnreachable(task.beside({ ...task.target, place })) : undefined,
  )
  return Promise.all(refs.map(({ place }) => ask(place)))
}

/** The step's own places and those that its targets name, without the ones that have failed already. */
export function placesThatAnswer({ places }: Task, found: readonly Found[]): Task['places'] {
  const hasFailed = (place: string | undefined): boolean =>
    found.some((it) => it.failure && it.place === place)
  return uniq([...places, ...found.map(({ place }) => place)]).filter((place) => !hasFailed(place))
}

/** A place's failure is that of each of its targets, when their wave comes. */
export function unlessFailed({ failure }: Found, work: Work): Work {
  return failure ? { start: () => Promise.reject(failure) } : work
}

export function refIn(found: Found): Ref {
  return omit(found, ['failure'])
}
