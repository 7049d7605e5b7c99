import { uniqBy } from 'es-toolkit/array'
import { messageOf, Refusal } from '../../base/errors.js'
import { argoOf } from '../../drivers/argo/watched-app.js'
import {
  EVERY_NAME,
  EVERY_NAMESPACE,
  findsTargets,
  namesTargets,
  type TargetInput,
} from '../../model/inputs.js'
import { familyOf, isKind, RELEASE, RESOURCE_SET } from '../../model/kinds.js'
import {
  identityOf,
  keyOf,
  keyOfAddress,
  refOf,
  type Kind,
  type Ref,
  type Scope,
} from '../../model/objects.js'
import type { Selection } from '../../model/request.js'
import type { Reach, Task } from '../../target/task.js'
import { addressIn } from '../../target/walk.js'
import { targetsFromRepository } from './from-repository.js'
import { sharesOf, whyUnreachable, type Found, type Share } from './places.js'

type Find = (task: Task, selection: Selection) => Promise<Ref[]>

/** The step's targets in all of its places. Among several, one that cannot be searched fails only its own. */
export async function resolveTargets(
  task: Task,
  selection: Selection,
  find: Find = findHere,
): Promise<Found[]> {
  const all = sharesOf(task, selection)
  const shares = namesTargets(selection) ? all.filter((it) => namesTargets(it.selection)) : all
  const placed = ({ task }: Share, refs: readonly Found[]): Found[] =>
    refs.map((ref) => (task.target.place ? { ...ref, place: task.target.place } : ref))
  const [only, another] = shares as [Share, ...Share[]]
  if (!another) return placed(only, await find(only.task, only.selection))

  const each = await Promise.all(shares.map(async (it) => placed(it, await findOrFail(it, find))))
  const empty = shares.filter((_, index) => each[index]?.length === 0)
  if (task.settings.ifNoTargets === 'fail') {
    // This throws the reason.
    if (empty.length === shares.length) await find(only.task, only.selection)
    for (const it of empty) task.warn(`No target was found in ${it.task.target.place}.`)
  }
  // Two contexts may lead to one cluster.
  return uniqBy(each.flat(), (ref) =>
    ref.failure ? ref : keyOfAddress(addressIn(task.beside(ref).cluster, ref)),
  )
}

async function findOrFail({ task, selection }: Share, find: Find): Promise<Found[]> {
  try {
    const isAwaited = findsTargets(selection) || selection.waves.length > 0 || task.argoServer
    const failure = isAwaited && (await whyUnreachable(task))
    if (failure) throw failure
    return await find({ ...task, settings: { ...task.settings, ifNoTargets: 'succeed' } }, selection)
  } catch (error) {
    task.signal.throwIfAborted()
    const failure = new Refusal(messageOf(error))
    const namespaceFor = await namespaces({ cluster: task.cluster }, selection)
    const unseen = findsTargets(selection) || selection.targets.length === 0 ? [{ name: EVERY_NAME }] : []
    return [...selection.targets, ...unseen].map(
      ({ kind = selection.kind, namespace = namespaceFor(kind), name }: TargetInput) => ({
        ...kind,
        namespace,
        name,
        failure,
      }),
    )
  }
}

/** Those in the task's own place. */
export async function findHere(task: Task, selection: Selection, withSets = false): Promise<Ref[]> {
  const namespaceFor = await namespaces(task, selection)
  if (selection.isRelease)
    return [{ ...RELEASE, namespace: namespaceFor(RELEASE), name: selection.release ?? '' }]

  const named = selection.targets.map(
    async ({ kind = selection.kind, namespace = namespaceFor(kind), name }): Promise<Ref> => {
      // A kind that is not served fails its own target, and hides no other.
      const resource = familyOf(kind) === 'workload' ? await task.cluster.find(kind) : undefined
      return {
        ...kind,
        kind: resource?.kind ?? kind.kind,
        namespace: resource?.namespaced === false ? '' : namespace,
        name,
      }
    },
  )
  const found = await (selection.fromRepository
    ? targetsFromRepository(task, selection, { usual: namespaceFor(selection.kind), withSets })
    : select(task, selection))
  return uniqBy([...(await Promise.all(named)), ...found], keyOf)
}

/** Those of the selection's kind that its selector matches, or all without one. */
export async function listTargets(task: Task, selection: Selection): Promise<Ref[]> {
  const scope = await scopeOf(task, selection)
  const matches = await (familyOf(scope) === 'argo'
    ? argoOf(task).list(scope)
    : task.cluster.list(scope, { metadataOnly: true }))
  return matches.map((match) => identityOf(refOf(match)))
}

export async function scopeOf(reach: Reach, selection: Selection): Promise<Scope> {
  const { kind, selector: labelSelector } = selection
  const namespace = selection.namespace === EVERY_NAMESPACE ? '' : (await namespaces(reach, selection))(kind)
  return { ...kind, namespace, labelSelector }
}

async function select(task: Task, selection: Selection): Promise<Ref[]> {
  const { kind, selector } = selection
  if (!selector) return []
  const matches = await listTargets(task, selection)
  if (matches.length > 0 || task.settings.ifNoTargets === 'succeed') return matches
  const namespace = (await namespaces(task, selection))(kind)
  const where = namespace === EVERY_NAMESPACE ? 'any namespace' : `namespace ${namespace}`
  throw new Refusal(
    `The selector "${selector}" matches no ${kind.kind} in ${where}. If that is fine, set "if-no-targets: succeed".`,
  )
}

/** Where a target of each kind is, unless it says otherwise. */
async function namespaces(
  { cluster, argoServer }: Pick<Reach, 'cluster' | 'argoServer'>,
  { namespace }: Selection,
): Promise<(kind: Kind) => string> {
  const argo = (await argoServer?.home()) ?? 'argocd'
  // A ResourceSet lives beside what it deploys.
  const flux = (kind: Kind): string | undefined => (isKind(kind, RESOURCE_SET) ? undefined : 'flux-system')
  return (kind) =>
    namespace ?? { argo, flux: flux(kind) }[familyOf(kind) as string] ?? cluster.connection.namespace
}
