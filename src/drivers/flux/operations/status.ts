import { conditionOf } from '../../../model/objects.js'
import { succeeded } from '../../../model/report.js'
import { short } from '../../../model/revisions.js'
import type { Task } from '../../../target/task.js'
import { isOpen } from '../../../verdict/check.js'
import type { Outcome } from '../../../verdict/prove.js'
import { readChain, readOwnChain } from '../chain.js'
import { Contents } from '../contents.js'
import { hasInventory } from '../objects.js'
import { Pass } from '../pass.js'
import { deployedAt, liveRevision } from '../revisions.js'
import { readSettings } from '../settings.js'
import { mayHaveMissed } from '../stale-settings.js'
import { suppliersOf } from '../suppliers.js'
import { Upstream } from '../upstream.js'
import type { WatchedObject } from '../watched-object.js'
import { SOURCE_READY } from './fetch.js'

/** The stages of a sync, with nothing asked of Flux. */
export async function status(task: Task, target: WatchedObject): Promise<Outcome> {
  const { object, label } = target
  const isSource = !hasInventory(object)
  const [chain, settings] = await Promise.all([
    isSource ? readOwnChain(task, target) : readChain(task, object),
    readSettings(task, object),
  ])
  const revision = liveRevision(object, chain[0]?.feed.current)
  if (target.isSuspended) task.warn(`${label} is suspended.`)
  const upstream = new Upstream(task, target, chain, () => false)
  const pass = isSource
    ? undefined
    : new Pass(task, new Contents(task, target), { upstream, dependencies: [], settings })
  let own = (await pass?.stage()) ?? [SOURCE_READY]
  task.publish({ revision })
  if (task.goal.level === 'none')
    return succeeded(
      `${label} is at ${short(revision)}; Ready is ${conditionOf(object, 'Ready')?.status ?? 'Unknown'}.`,
    )

  const isConfigured = pass && !target.isSuspended
  const suppliers = isConfigured
    ? await suppliersOf(task, target, [...upstream.configuration, ...settings])
    : []
  if (
    isConfigured &&
    !own.some(isOpen) &&
    object.kind === 'Kustomization' &&
    object.status?.history &&
    mayHaveMissed(object, settings)
  )
    task.warn(
      `${label} was built just as its variables changed, and may hold the old ones. "wait" would prove it.`,
    )
  const stages = [
    async () => [...(await upstream.hasRevision()), ...(own.some(isOpen) ? own : [])],
    ...suppliers,
    () => own,
  ]
  return {
    stages,
    say: (state) => `${label} is ${state}${deployedAt(task.report(), revision)}.`,
    async reread() {
      await (pass ?? upstream).reread()
      own = (await pass?.stage()) ?? own
    },
  }
}
