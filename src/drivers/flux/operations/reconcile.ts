import { isDeepStrictEqual } from 'node:util'
import { Refusal } from '../../../base/errors.js'
import { latestOf } from '../../../health/healthy-since.js'
import type { KubeObject } from '../../../model/objects.js'
import { succeeded } from '../../../model/report.js'
import { short } from '../../../model/revisions.js'
import type { Task } from '../../../target/task.js'
import { isOpen, type Check } from '../../../verdict/check.js'
import { establish, exempt, inTurn, type Outcome, type Stage } from '../../../verdict/prove.js'
import { readChain, readDependencies } from '../chain.js'
import { Contents } from '../contents.js'
import { firstAppliedAt, isSuspended } from '../objects.js'
import { Pass, type Prerequisites } from '../pass.js'
import { Requests, type Orders } from '../requests.js'
import { deployedAt, expectationsOf, liveRevision } from '../revisions.js'
import { readSettings, settingRefsOf } from '../settings.js'
import { isWorkingOnOlder } from '../stale-settings.js'
import { suppliersOf } from '../suppliers.js'
import { warnOfKnownFailure } from '../suspension.js'
import { Upstream } from '../upstream.js'
import type { WatchedObject } from '../watched-object.js'

export type SyncOrders = Orders & { onlyChanged?: boolean }

/** `sync`, `wait` and `resume` of a Kustomization, HelmRelease or ResourceSet. `prepare` is the first write, if it is not a request. */
export async function reconcile(
  task: Task,
  target: WatchedObject,
  orders: SyncOrders,
  prepare?: () => Promise<unknown>,
): Promise<Outcome> {
  const contents = new Contents(task, target)
  const [unchanged, { prerequisites, suppliers, isAsBefore }] = await Promise.all([
    // As it was first read: a parent that shares its source has Flux take it to the new commit.
    orders.onlyChanged &&
      !task.isGate &&
      import('../unchanged.js').then(({ unchangedSince }) => unchangedSince(task, contents.first)),
    configure(task, contents, prepare),
  ])
  if (unchanged && isAsBefore && !(await inTurn(suppliers)).some(isOpen))
    return exempt(
      `${target.label} was skipped: nothing that it deploys has changed since ${short(unchanged)}.`,
      'unchanged',
    )
  const requests = new Requests(task, target, contents.first, orders)
  // Flux does not notice a change to its settings or to what its source includes, so even a plain wait then asks for a pass.
  const hasSettings = (): boolean => settingRefsOf(target.object).length > 0
  const mayNotStart =
    hasSettings() || prerequisites.upstream.sources.isComposed || !prerequisites.upstream.source
  requests.isOwed = task.settings.role !== 'await' || task.isChild || mayNotStart
  const asked: Stage[] = [
    () => (target.requireActive(), []),
    prerequisites.upstream.hasRevision,
    // Once more, since the wanted revision may have come late. What they do after that is a later commit's.
    untilProved(suppliers, async () => {
      await target.feed.reread()
      prerequisites.settings = await readSettings(task, target.object)
      requests.isOwed ||= hasSettings()
    }),
    () =>
      requests.check(
        target.phase(prerequisites.upstream.revision),
        isWorkingOnOlder(target.object, prerequisites.settings),
      ),
  ]
  if (task.goal.level === 'none') {
    await establish(task, asked)
    if (isSuspended(contents.first)) task.publish({ changed: true })
    return succeeded(`${target.label} was asked to reconcile, and "wait" is none.`)
  }
  const pass = new Pass(task, contents, prerequisites, requests)
  return {
    stages: [...asked, pass.stage],
    say: (state) => `${target.label} is ${state}${deployedAt(task.report(), pass.revision)}.`,
    commits: () => expectationsOf(prerequisites.upstream.source),
    appliedAt: () => latestOf([firstAppliedAt(target.object)]),
    reread: () => pass.reread(),
    explainRed: () => pass.explainChanges(),
  }
}

/** Reads what surrounds the target, once what configures it has caught up with Git. `isAsBefore`: that changed no spec. */
async function configure(
  task: Task,
  contents: Contents,
  prepare: (() => Promise<unknown>) | undefined,
): Promise<{ prerequisites: Prerequisites; suppliers: Stage[]; isAsBefore: boolean }> {
  const target = contents.owner
  const noting = contents.noteBefore()
  const readPrerequisites = async (): Promise<Prerequisites> => {
    const [chain, dependencies, settings] = await Promise.all([
      readChain(task, target.object),
      readDependencies(task, target),
      readSettings(task, target.object),
      noting,
    ])
    for (const dependency of dependencies) dependency.requireActive(task.isChild)
    return {
      upstream: new Upstream(task, target, chain, () => task.settings.withSource),
      dependencies,
      settings,
    }
  }
  const catchUp = async (supplied: readonly KubeObject[]): Promise<Stage[]> => {
    const suppliers = await suppliersOf(task, target, supplied)
    if (suppliers.length === 0) return []
    await establish(task, [
      async () => (await inTurn(suppliers)).filter((it) => !isOpen(it) || !it.holdsOnlyGreen),
    ])
    await target.feed.reread()
    return suppliers
  }
  const prerequisites = await readPrerequisites().catch(async (error: unknown) => {
    // The commit may mend the very reference that is broken.
    const isMissingLink = error instanceof Refusal && error.result === 'failed' && !prepare
    if (!isMissingLink || (await catchUp([])).length === 0) throw error
    return readPrerequisites()
  })
  task.publish({ previousRevision: liveRevision(contents.first, prerequisites.upstream.source) })
  if (prepare) await warnOfKnownFailure(task, target, prerequisites.upstream).then(prepare)
  const before = prerequisites.upstream.configuration
  const suppliers = await catchUp([...before, ...prerequisites.settings])
  const now = suppliers.length > 0 ? await readPrerequisites() : prerequisites
  const isAsBefore = isDeepStrictEqual(
    [contents.first, ...before].map(({ spec }) => spec),
    [target.object, ...now.upstream.configuration].map(({ spec }) => spec),
  )
  return { suppliers, prerequisites: now, isAsBefore }
}

function untilProved(stages: readonly Stage[], then: () => Promise<void>): Stage {
  let settled: Check[] | undefined = stages.length > 0 ? undefined : []
  return async () => {
    const checks = settled ?? (await inTurn(stages))
    if (!settled && !checks.some(isOpen)) await then().then(() => (settled = checks))
    return checks
  }
}
