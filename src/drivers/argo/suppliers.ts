import { compact } from 'es-toolkit/array'
import type { Feed } from '../../clients/kube/feed.js'
import { APPLICATION_SET, familyOf, isKind } from '../../model/kinds.js'
import { keyOf, kindOf, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import type { Expectation } from '../../model/revisions.js'
import { findSuppliers, takeAsItIs, warnOfSupplier, type Supplier } from '../../target/suppliers.js'
import type { Task } from '../../target/task.js'
import { isOpen, pending, proved, refuted, type Check } from '../../verdict/check.js'
import { aside, establish } from '../../verdict/prove.js'
import { expectationFor, matchRevision, revisionCheck } from '../../verdict/revision.js'
import { patienceOf } from './api.js'
import { sourcesOf, tipOf, type Application } from './application.js'
import { entryOf } from './comparison.js'
import { isAboutToApplyOther, parentApplied, type ParentSeen } from './gates/parent.js'
import { skipsReconcile } from './marks.js'
import { errorOf, refreshParent, refreshSet } from './shared-refreshes.js'
import { argoOf, WatchedApp, watchObject } from './watched-app.js'

/** Argo CD marks what an Application applies, and an ApplicationSet owns what it generates. */
export async function openArgoSupplier(
  task: Task,
  ref: Ref,
  supplied: readonly KubeObject[],
  commits?: readonly Expectation[],
): Promise<Supplier | undefined> {
  if (keyOf(ref) === keyOf(task.target)) return undefined
  const feed = (await argoOf(task).serves(ref)) ? await watchObject(task, ref) : undefined
  const isForeign = supplied.some((object) => familyOf(kindOf(object)) !== 'argo')
  if (!feed?.current)
    return isForeign ? warnOfSupplier(task, ref, 'it is not in this cluster and namespace') : undefined
  const { current } = feed
  if (isKind(ref, APPLICATION_SET)) return setSupplier(task, feed, commits)
  if (current.metadata.deletionTimestamp || !supplied.some((object) => entryOf(current, refOf(object))))
    return undefined
  if (skipsReconcile(current)) return warnOfSupplier(task, ref, 'Argo CD is told to skip it')
  return parentSupplier(task, new WatchedApp(aside(task), feed), supplied, commits)
}

/** `commits` are the target's own, to hold a parent to when it cannot be refreshed. */
export async function awaitSuppliers(
  task: Task,
  feed: Pick<Feed, 'current' | 'reread'>,
  commits?: Expectation[],
): Promise<void> {
  if (task.isChild || task.goal.level === 'none') return
  const suppliers = await findSuppliers(task, compact([feed.current]), commits)
  await establish(task, suppliers)
  if (suppliers.length > 0) await feed.reread()
}

function setSupplier(task: Task, feed: Feed<Application>, commits?: readonly Expectation[]): Supplier {
  let refreshing: Promise<Check[]> | undefined
  const refresh = async (): Promise<Check[]> => {
    await feed.reread()
    const outcome = await refreshSet(task, feed, commits)
    if (outcome === 'forbidden')
      takeAsItIs(task, feed.ref, `without ${argoOf(task).setPermission} it cannot be refreshed`)
    return outcome === 'done'
      ? [proved('')]
      : outcome === 'failed'
        ? [refuted('', errorOf(feed.current) ?? 'it had an error')]
        : []
  }
  return { configuration: compact([feed.current]), state: '', isCurrent: () => (refreshing ??= refresh()) }
}

function parentSupplier(
  task: Task,
  parent: WatchedApp,
  supplied: readonly KubeObject[],
  commits?: readonly Expectation[],
): Supplier {
  const { goal, settings } = task
  let refreshing: Promise<boolean> | undefined
  let wasBehind = false
  const isCurrent = async (): Promise<Check[]> => {
    const isRefreshed =
      settings.role === 'inspect' || (await (refreshing ??= refreshParent(task, parent.feed, commits)))
    const look = (): ParentSeen[] =>
      supplied.map((child) => ({ parent: parent.now, child, goal, settings, patienceMs: patienceOf(task) }))
    const isBehind = look().some((seen) => isAboutToApplyOther(seen, parent.memory))
    if (wasBehind && !isBehind) await parent.refreshIfAllowed()
    wasBehind = isBehind
    if (isBehind) return [pending('', 'to get through an earlier commit')]
    const checks = [
      ...(await parent.isReconciled()),
      ...(isRefreshed ? [] : await hasCommits(task, parent, commits)),
      ...look().flatMap(parentApplied),
    ]
    return compact([checks.find(isOpen) ?? checks.find(({ warning }) => warning) ?? checks[0]])
  }
  return {
    configuration: [parent.now],
    get state() {
      return parent.now.status?.operationState?.finishedAt ?? ''
    },
    isCurrent,
  }
}

/** Without a refresh, only a commit of a branch that both follow can show that the parent is up to date. */
async function hasCommits(
  task: Task,
  { now, feed, label }: WatchedApp,
  commits?: readonly Expectation[],
): Promise<Check[]> {
  const matching = sourcesOf(now).flatMap(({ repoURL, targetRevision = '' }, index) => {
    const commit = expectationFor(commits ?? [], repoURL, targetRevision, true)?.commit
    return commit
      ? matchRevision(
          { ...task, goal: { revisionMatch: 'contains' } },
          repoURL,
          commit,
          tipOf(now)[index] ?? '',
        )
      : []
  })
  if (matching.length === 0 && commits) takeAsItIs(task, feed.ref, 'without "patch" it cannot be refreshed')
  return (await Promise.all(matching))
    .map((match) => revisionCheck(match, { label, where: '', arrival: 'awaited' }))
    .filter(isOpen)
}
