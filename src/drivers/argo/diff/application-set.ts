import { messageOf, Refusal } from '../../../base/errors.js'
import { manifestSetOf, type ManifestSet } from '../../../diff/manifest-set.js'
import { requireModelled } from '../../../diff/modelled.js'
import type { Destination, Listed, Rules } from '../../../diff/sides.js'
import { keyOf, refOf, type KubeObject } from '../../../model/objects.js'
import { BrokenSource } from '../../../render/errors.js'
import { NOTHING, type DiffQuery, type ProposedChange } from '../../../target/change.js'
import { placementIn } from '../../../target/walk.js'
import type { ApplicationSet } from '../application-set.js'
import { fateUnderSet } from '../fate.js'
import { ignoredIn, rulesOfSet } from '../ignored-differences.js'
import { membersOf } from '../members.js'
import { expand, mayChange } from './expansion.js'
import { SET } from './fields.js'

const VALID_NAME = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/

/** A set's objects are its Applications. */
export async function setChange({ task, proposal, ...query }: DiffQuery): Promise<ProposedChange> {
  const [live, proposed] = [query.live, query.proposed] as (ApplicationSet | undefined)[]
  const target = (proposed ?? live) as ApplicationSet
  const apps = live ? await membersOf(task, live, true) : []
  const members = await setOf(apps)
  const destination: Destination = {
    read: (ref) => Promise.resolve(members.get(keyOf(ref))),
    dryRun: () => Promise.resolve({ is: 'accepted' }),
  }
  const listed = new Map(
    [...members].map(([key, app]): [string, Listed] => [key, { ref: refOf(app), state: 'synced' }]),
  )
  const common = {
    listed,
    destination,
    rules: rulesOf(target, !proposed),
    placement: placementIn(task.cluster),
  }
  const untouched = { ...common, isTouched: false, before: NOTHING, after: NOTHING }
  if (!proposed)
    return {
      ...common,
      isTouched: true,
      before: await setOf([...members.values()].map(bare)),
      after: NOTHING,
    }

  try {
    const asked = { task, proposal, live, proposed, members: apps }
    if (!(await mayChange(asked))) return untouched
    for (const set of [live, proposed]) requireModelled(set?.spec, SET)
    const [before, after] = await expand(asked)
    refuseNames(after.map(({ metadata }) => metadata.name))
    return { ...common, isTouched: true, before: await setOf(before), after: await setOf(after) }
  } catch (error) {
    if (!(error instanceof Refusal) || error instanceof BrokenSource) throw error
    return {
      ...untouched,
      doubt: `its Applications may change, but only Argo CD can tell how (${messageOf(error).replace(/\.$/, '')}).`,
    }
  }
}

function refuseNames(names: readonly string[]): void {
  const twice = names.find((name, index) => names.indexOf(name) < index)
  if (twice) throw new BrokenSource(`it would give two Applications the name ${twice}.`)
  const invalid = names.find((name) => !VALID_NAME.test(name))
  if (invalid !== undefined)
    throw new BrokenSource(`it would name an Application "${invalid}", which is not a valid name.`)
}

function rulesOf(set: ApplicationSet, isDeleted: boolean): Rules {
  const { spec } = set
  const fate = fateUnderSet(set, isDeleted ? 'delete' : 'prune')
  const policy = spec?.syncPolicy?.applicationsSync ?? 'sync'
  const why = (...policies: string[]): string | undefined =>
    policies.includes(policy) ? `the set's policy is ${policy}` : undefined
  const ignored = rulesOfSet(spec?.ignoreApplicationDifferences)
  return {
    manager: 'argocd-applicationset-controller',
    hookOf: () => undefined,
    whyKept: () => (fate.is === 'goes' ? undefined : fate),
    whyUntouched: () => why('create-only', 'create-delete'),
    replaces: () => false,
    validates: () => true,
    ignoredIn: (object, live) => ignoredIn(ignored, object, live),
  }
}

function setOf(apps: readonly KubeObject[]): Promise<ManifestSet> {
  return manifestSetOf(apps, '', () => Promise.resolve(true))
}

function bare({ apiVersion, kind, metadata: { name, namespace }, spec }: KubeObject): KubeObject {
  return { apiVersion, kind, metadata: { name, namespace }, spec }
}
