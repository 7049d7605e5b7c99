import { succeeded } from '../../../model/report.js'
import { short } from '../../../model/revisions.js'
import type { Task } from '../../../target/task.js'
import { proved } from '../../../verdict/check.js'
import { establish, type Outcome } from '../../../verdict/prove.js'
import { readChain, readOwnChain } from '../chain.js'
import { hasInventory } from '../objects.js'
import { at, liveRevision } from '../revisions.js'
import { Upstream } from '../upstream.js'
import type { WatchedObject } from '../watched-object.js'

export const SOURCE_READY = proved('it is up to date', { proves: ['applied', 'healthy'] })

/** `refresh` of anything, and `sync` of a source or image kind, which is the last link of its own chain. */
export async function fetchSources(
  task: Task,
  target: WatchedObject,
  { awaitsFetch, prepare }: { awaitsFetch: boolean; prepare?: () => Promise<boolean> },
): Promise<Outcome> {
  const isSource = !hasInventory(target.ref)
  const links = await (isSource ? readOwnChain(task, target) : readChain(task, target.object))
  const previousRevision = liveRevision(target.object)
  const wasResumed = (await prepare?.()) ?? false
  const upstream = new Upstream(task, target, links, (link) => task.settings.withSource || link === target)
  const isStarted = (): boolean => !awaitsFetch && target.handshake !== undefined
  await establish(task, [() => (isStarted() ? [] : upstream.hasRevision())])

  const revision = liveRevision(target.object)
  task.publish({
    previousRevision,
    revision,
    changed: wasResumed || (isSource && revision !== previousRevision),
  })
  if (isStarted()) return succeeded(`${target.label} was asked to reconcile, and "wait" is none.`)
  if (links.length === 0) return succeeded(`${target.label} has no source to fetch.`)
  if (!isSource) return succeeded(`${target.label}: its source is at ${short(upstream.revision)}.`)
  return {
    stages: [upstream.hasRevision, () => [SOURCE_READY]],
    say: () => `${target.label} is ready${at(revision)}.`,
    reread: () => upstream.reread(),
  }
}
