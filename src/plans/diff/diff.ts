import { count } from '../../base/text.js'
import { compare } from '../../diff/compare.js'
import { missing } from '../../clients/kube/missing.js'
import { APPLICATION_SET, deploysOthers, isKind } from '../../model/kinds.js'
import { describe, identityOf, keyOf } from '../../model/objects.js'
import { matchesAny } from '../../model/patterns.js'
import { isChange, succeeded, type ResourceReport, type Verdict } from '../../model/report.js'
import { Refusal } from '../../base/errors.js'
import type { Diffable, ProposedChange } from '../../target/diffable.js'
import type { Engine, Task } from '../../target/task.js'
import { DiffCache } from './cache.js'
import { proposalFor } from './proposal.js'
import { ProposedObject } from './proposed-object.js'

/** What a revision would change in a controller's target, and in all that it deploys in turn. It writes nothing. */
export function diffEngine(diffables: readonly Diffable[]): Engine {
  return async (task) => {
    const cache = task.shared(DiffCache)
    cache.targets.set(keyOf(task.target), task.target)
    const diffable = diffables.find(({ kind }) => isKind(kind, task.target))
    if (!diffable) throw new Refusal('it deploys nothing, so it has no diff. Target what uses it.')
    const live = await cache.read(task.target, diffable)
    if (!live) throw await missing(task.cluster, task.target)
    const proposal = await proposalFor(
      task,
      await new ProposedObject({ diffables, cache, proposal: [] }, task.target).moves(),
    )
    return diff(task, new ProposedObject({ diffables, cache, proposal }, task.target))
  }
}

async function diff(task: Task, object: ProposedObject): Promise<Verdict> {
  task.publish({ awaiting: ['its source to render'] })
  const change = await object.change()
  const { revision, previousRevision, warnings = [], listed } = change
  for (const warning of warnings) task.warn(`${describe(task.target)}: ${warning}`)

  task.publish({ revision, previousRevision, awaiting: ['the dry run of its changes'] })
  const rows = change.isTouched
    ? await compare(change)
    : [...listed.values()].map(({ ref }): ResourceReport => ({ ...identityOf(ref), action: 'unchanged' }))
  const resources = rows.filter((row) => !matchesAny(task.request.ignoreResources, row))
  task.publish({ resources, changed: resources.some(isChange), awaiting: [] })
  if (change.isSuspended && resources.some(isChange))
    task.warn(`${describe(task.target)} is suspended, so it changes only once it is resumed.`)
  // Also when this one is red, since the reader wants to see all that is wrong at once.
  await Promise.all(resources.flatMap((row) => follow(task, object, change, row) ?? []))
  return verdictOn(describe(task.target), resources, change)
}

function follow(
  task: Task,
  parent: ProposedObject,
  { cluster }: ProposedChange,
  row: ResourceReport,
): Promise<Verdict> | undefined {
  const ref = identityOf(row)
  const isMember = isKind(task.target, APPLICATION_SET)
  if (!deploysOthers(ref) || row.hook || row.action === 'skipped' || !(task.request.recursive || isMember))
    return undefined
  if (!parent.setting.diffables.some(({ kind }) => isKind(kind, ref)))
    return void task.warn(
      `What ${describe(ref)} deploys was not compared, as only its controller renders it.`,
    )
  if (cluster === null && row.action === 'unchanged')
    return void task.warn(`${describe(ref)} was not compared, as the credentials do not reach its cluster.`)
  const engine: Engine = (child) =>
    diff(child, new ProposedObject({ ...parent.setting, cache: child.shared(DiffCache) }, ref, parent))
  return task.followChild(ref, { role: 'member', cluster, engine })
}

function verdictOn(
  label: string,
  rows: readonly ResourceReport[],
  { isTouched, doubt }: ProposedChange,
): Verdict {
  const [refused, ...others] = rows.filter(({ action }) => action === 'failed')
  if (refused) {
    const more = others.length > 0 ? `, like ${count(others.length, 'other')},` : ''
    const message = `${label}: ${describe(refused)}${more} would be refused: ${refused.message}`
    return { result: 'failed', proved: 'nothing', message }
  }
  if (doubt) return { result: 'unknown', proved: 'nothing', message: `${label}: ${doubt}` }
  if (!isTouched) return succeeded(`${label}: its source does not change.`)
  const [changes, unseen] = [
    rows.filter(isChange).length,
    rows.filter(({ action }) => action === 'unknown').length,
  ]
  const outcome =
    changes > 0 ? `${count(changes, 'object')} would change` : 'none of its objects would change'
  return succeeded(
    `${label}: ${outcome}${unseen > 0 ? `, apart from ${unseen} that could not be compared` : ''}.`,
  )
}
