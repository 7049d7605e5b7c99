import { isDeepStrictEqual } from 'node:util'
import { once } from 'es-toolkit/function'
import { mapValues, omit } from 'es-toolkit/object'
import { lastAppliedTo } from '../model/fields.js'
import { ARGO_INSTANCE } from '../model/marks/argo.js'
import { groupKind, identityOf, keyOf, refOf, type KubeObject } from '../model/objects.js'
import type { Action, ResourceReport } from '../model/report.js'
import { changeOf } from './change.js'
import { withoutDroppedDefaults } from './defaults.js'
import { isEncrypted, isMasked, withoutMarks } from './manifest-set.js'
import { withoutIgnored, withoutMadeUp, withoutNoOps } from './noise.js'
import { declaredPartOf } from './real-changes.js'
import type { DiffSides, DryRun } from './sides.js'

type Row = Omit<ResourceReport, 'group' | 'kind' | 'namespace' | 'name'>

const UNCHANGED: Row = { action: 'unchanged' }

/** A row for each object: what the controller would do to it if the proposal were deployed. */
export async function compare(given: DiffSides): Promise<ResourceReport[]> {
  const sides = { ...given, samples: given.samples && once(given.samples) }
  const { before, after, listed } = sides
  const refs = new Map([
    ...[...listed].map(([key, { ref }]) => [key, ref] as const),
    ...[...before, ...after].map(([key, object]) => [key, refOf(object)] as const),
  ])
  const rows = [...refs].map(async ([key, ref]) => {
    const object = after.get(key)
    const row = await (object ? rowOfWanted(sides, object) : rowOfDeparted(sides, key))
    return row ? { ...identityOf(ref), ...row } : []
  })
  return (await Promise.all(rows)).flat()
}

async function rowOfDeparted(
  { before, listed, rules, destination }: DiffSides,
  key: string,
): Promise<Row | undefined> {
  const [manifest, entry] = [before.get(key), listed.get(key)]
  if (!entry || entry.state === 'absent' || (manifest && rules.hookOf(manifest) !== undefined))
    return undefined
  const read = await destination.read(entry.ref)
  if (!read) return undefined
  const { group, kind, namespace, name } = entry.ref
  const named = { apiVersion: `${group}/`, kind, metadata: { name, namespace } }
  const live = read === 'unreadable' ? undefined : read
  const why = rules.whyKept(live ?? manifest ?? named)
  // What was left behind long ago is no news.
  if (why) return manifest && { action: 'skipped', message: `it leaves the source, but ${why}` }
  const shown = manifest ?? live
  const { losesData } = changeOf('pruned', live ?? manifest ?? named, undefined)
  return { action: 'pruned', ...(shown && changeOf('pruned', withoutMarks(shown), undefined)), losesData }
}

async function rowOfWanted(sides: DiffSides, object: KubeObject): Promise<Row | undefined> {
  const { rules, destination } = sides
  const key = keyOf(refOf(object))
  const manifest = sides.before.get(key)
  const hook = rules.hookOf(object)
  if (hook !== undefined) return hook ? { ...(await rowOfHook(sides, manifest, object)), hook } : undefined

  const state = sides.listed.get(key)?.state
  const isSame = isDeepStrictEqual(manifest, object)
  const unchanged: Row = sides.hidden?.has(key)
    ? { action: 'unknown', message: 'argocd-server hides its values' }
    : UNCHANGED
  if (isSame && state === 'synced') return unchanged

  const read = await destination.read(refOf(object))
  const live = read === 'unreadable' ? undefined : read
  if (read === 'unreadable' ? !state || state === 'absent' : !live) {
    const tried = await dryRunFor(sides, object)
    return refusal(tried, object) ?? row('created', undefined, object, tried)
  }

  const comparable = live && !isMasked(live) && !isMasked(object) && !isEncrypted(object) ? live : undefined
  const applied =
    comparable && (state !== 'synced' || !manifest) ? appliedPartOf(comparable, manifest, object) : manifest
  const unseen: Row = {
    action: 'unknown',
    message: 'it may differ from its source already, and could not be compared',
  }
  if (!applied) return unseen
  const counted = await withoutNoise(
    sides,
    withoutIgnored(applied, object, rules.ignoredIn(object, live)),
    object,
  )
  if (isAlike(counted, object))
    return state === 'drifted' && !comparable && !(await hasMadeUpValues(sides, key)) ? unseen : unchanged
  const untouched = rules.whyUntouched(object) ?? (live && rules.whyUntouched(live))
  if (untouched)
    return isSame ? UNCHANGED : { action: 'unchanged', message: `its manifest changes, but ${untouched}` }

  const tried = await dryRunFor(sides, object, live, applied)
  if (tried.is === 'refused' && tried.immutableFields && rules.replaces(object))
    return {
      ...row('replaced', counted, object),
      message: `${tried.immutableFields} cannot be changed in place`,
    }
  const outcome = tried.is === 'accepted' ? tried.outcome : undefined
  const told = outcome ? counted : withoutDroppedDefaults(counted, object)
  const shown = comparable ? withoutNoOps(told, object, comparable, outcome ?? object) : told
  if (tried.is !== 'refused' && isAlike(shown, object)) return UNCHANGED
  const message = isSame
    ? 'it differs from its source already'
    : state
      ? undefined
      : 'it exists, and is taken over'
  return { ...row('configured', shown, object, tried), message, ...refusal(tried, object) }
}

/** A hook is made anew for each sync, so only its manifests are compared. */
async function rowOfHook(sides: DiffSides, manifest: KubeObject | undefined, hook: KubeObject): Promise<Row> {
  if (!manifest) return row('created', undefined, hook)
  const counted = await withoutNoise(sides, manifest, hook)
  return isAlike(counted, hook) ? UNCHANGED : row('configured', counted, hook)
}

async function withoutNoise(
  { samples }: DiffSides,
  shown: KubeObject,
  object: KubeObject,
): Promise<KubeObject> {
  const sets = isAlike(shown, object) ? undefined : await samples?.()
  if (!sets) return shown
  return withoutMadeUp(
    shown,
    object,
    mapValues(sets, (set) => set?.get(keyOf(refOf(object)))),
  )
}

/** Such an object is always out of sync. */
async function hasMadeUpValues({ samples }: DiffSides, key: string): Promise<boolean> {
  const { after, afterAgain } = (await samples?.()) ?? {}
  return !isDeepStrictEqual(after?.get(key), afterAgain?.get(key))
}

/** The live object as a manifest. kubectl's record of the last apply also knows the fields that have left the source. */
function appliedPartOf(live: KubeObject, manifest: KubeObject | undefined, object: KubeObject): KubeObject {
  const record: Partial<KubeObject> = lastAppliedTo(live) ?? {}
  const labels = omit(record.metadata?.labels ?? {}, [ARGO_INSTANCE])
  const recorded = {
    ...record,
    status: undefined,
    metadata: { labels, annotations: record.metadata?.annotations },
  }
  return {
    ...(declaredPartOf(live, [manifest, object, recorded]) as KubeObject),
    apiVersion: object.apiVersion,
  }
}

async function dryRunFor(
  sides: DiffSides,
  object: KubeObject,
  live?: KubeObject,
  previous?: KubeObject,
): Promise<DryRun> {
  const { before, after, rules, destination } = sides
  if (isEncrypted(object) || isMasked(object))
    return { is: 'unchecked', why: 'its values are encrypted or hidden' }
  const tried = await destination.dryRun({
    object,
    live,
    previous,
    manager: rules.manager,
    validates: rules.validates(object),
  })
  const definesIt = ([key, { kind, spec }]: [string, KubeObject]): boolean => {
    const { group = '', names } = (spec ?? {}) as { group?: string; names?: { kind: string } }
    const isOwn =
      kind === 'CustomResourceDefinition' &&
      groupKind({ group, kind: names?.kind ?? '' }) === groupKind(refOf(object))
    return isOwn && !isDeepStrictEqual(before.get(key), after.get(key))
  }
  // The server checked it against the schema that is about to be replaced.
  return tried.is === 'refused' && [...after].some(definesIt)
    ? { is: 'unchecked', why: 'its CRD changes too' }
    : tried
}

function refusal(tried: DryRun, object: KubeObject): Row | undefined {
  if (tried.is !== 'refused') return undefined
  const { why, immutableFields } = tried
  const message = immutableFields ? `${immutableFields} of a ${object.kind} cannot be changed.` : why
  return { action: 'failed', message }
}

function row(action: Action, before: KubeObject | undefined, after: KubeObject, tried?: DryRun): Row {
  return {
    action,
    ...changeOf(action, before && withoutMarks(before), withoutMarks(after)),
    unchecked: tried?.is === 'unchecked' ? tried.why : undefined,
  }
}

function isAlike(before: KubeObject, after: KubeObject): boolean {
  return isDeepStrictEqual(withoutMarks(before), withoutMarks(after))
}
