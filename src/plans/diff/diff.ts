import { Refusal } from '../../base/errors.js'
import { count } from '../../base/text.js'
import { compare } from '../../diff/compare.js'
import { APPLICATION_SET, isKind, RESOURCE_SET } from '../../model/kinds.js'
import { describe, identityOf, keyOf } from '../../model/objects.js'
import { matchesAny } from '../../model/patterns.js'
import { isChange, succeeded, type ResourceReport, type Verdict } from '../../model/report.js'
import { goalFor, type IntentTo, type Request } from '../../model/request.js'
import { Unrenderable } from '../../render/errors.js'
import type { Plan } from '../../run/dispatch.js'
import type { ProposedChange } from '../../target/change.js'
import type { Work, Lineage } from '../../target/task.js'
import { childEdges } from '../../target/walk.js'
import { checkingNames } from '../deploy.js'
import type { Wait } from '../../verdict/prove.js'
import { repositoryNamed } from '../selection/from-repository.js'
import { refIn, unlessFailed } from '../selection/places.js'
import { findHere, resolveTargets } from '../selection/resolve.js'
import { DiffCache } from './cache.js'
import { proposalFor } from './proposal.js'
import { ProposedObject } from './proposed-object.js'

/** What a revision would change in a controller's target, and in all that it deploys in turn. It writes nothing. */
export function planDiff(request: Request, { prune }: IntentTo<'diff'>): Plan {
  const { selection } = request
  const start: Work['start'] = async (task) => {
    const cache = task.shared(DiffCache)
    cache.targets.set(keyOf(task.target), task.target)
    const driver = await task.drivers.ofController(task.target)
    const live = await cache.read(task.target)
    if (!live) throw await driver.missing(task)
    if (!driver.targetOf(task, live).change)
      throw new Refusal('it deploys nothing, so it has no diff. Target what uses it.')
    const repository = repositoryNamed(selection, task.origin)
    const setting = { cache, prunes: prune, isFound: selection.fromRepository !== undefined, proposal: [] }
    const asked = await new ProposedObject(setting, task.target).moves(repository)
    const proposal = await proposalFor(task, asked, setting.isFound)
    return diff(task, new ProposedObject({ ...setting, proposal }, task.target))
  }
  return {
    find: async (task) =>
      (await resolveTargets(task, selection, (...here) => findHere(...here, true))).map((ref) => ({
        ref: refIn(ref),
        goal: goalFor(ref, request),
        work: unlessFailed(ref, checkingNames({ start })),
      })),
  }
}

async function diff(task: Lineage & Wait, object: ProposedObject): Promise<Verdict> {
  task.publish({ awaiting: ['its source to render'] })
  const change = await object.change()
  const { revision, previousRevision, warnings = [], listed } = change
  for (const warning of warnings) task.warn(`${describe(task.target)}: ${warning}`)

  task.publish({ revision, previousRevision, awaiting: ['the dry run of its changes'] })
  const rows = change.isTouched
    ? await compare(change)
    : [...listed.values()].map(({ ref }): ResourceReport => ({ ...identityOf(ref), action: 'unchanged' }))
  const resources = rows.filter((row) => !matchesAny(task.goal.ignoreResources, row))
  task.publish({ resources, changed: resources.some(isChange), awaiting: [] })
  if (change.isSuspended && resources.some(isChange))
    task.warn(`${describe(task.target)} is suspended, so it changes only once it is resumed.`)
  // Also when this one is red, since the reader wants to see all that is wrong at once.
  await Promise.all(resources.flatMap((row) => follow(task, object, change, row) ?? []))
  return verdictOn(describe(task.target), resources, change)
}

function follow(
  task: Lineage & Wait,
  parent: ProposedObject,
  { placement }: ProposedChange,
  row: ResourceReport,
): Promise<Verdict> | undefined {
  const ref = identityOf(row)
  const [child] = childEdges(placement, [ref])
  const isMember = isKind(task.target, APPLICATION_SET)
  if (!child || row.hook || row.action === 'skipped' || !(task.goal.recursive || isMember)) return undefined
  if (isKind(ref, RESOURCE_SET) && row.action === 'unchanged')
    return void task.warn(
      `What ${describe(ref)} deploys was not compared, as only its controller renders it.`,
    )
  if (!placement.cluster && row.action === 'unchanged')
    return void task.warn(`${describe(ref)} was not compared, as the credentials do not reach its cluster.`)
  const start: Work['start'] = async (own) => {
    if (isKind(ref, RESOURCE_SET)) throw new Unrenderable('only its operator can tell what it would deploy.')
    return diff(own, new ProposedObject({ ...parent.setting, cache: own.shared(DiffCache) }, ref, parent))
  }
  // As a member, it keeps the step's revision, and its failure does not end its siblings' diffs.
  return task.followChild({ ...child, role: 'member' }, { work: { start } })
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
  const [unseen, ...more] = rows.filter(({ action }) => action === 'unknown')
  if (unseen) {
    const alike = more.length > 0 ? `, like ${count(more.length, 'other')},` : ''
    const message = `${label}: ${describe(unseen)}${alike} could not be compared: ${unseen.message}.`
    return { result: 'unknown', proved: 'nothing', message }
  }
  if (!isTouched) return succeeded(`${label}: its source does not change.`)
  const changes = rows.filter(isChange).length
  return succeeded(
    `${label}: ${changes > 0 ? `${count(changes, 'object')} would change` : 'none of its objects would change'}.`,
  )
}
