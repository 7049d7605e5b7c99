import { isDeepStrictEqual } from 'node:util'
import { memoize, once } from 'es-toolkit/function'
import { mapValues, omit } from 'es-toolkit/object'
import { lastAppliedTo } from '../model/fields.js'
import { ARGO_INSTANCE } from '../model/marks/argo.js'
import { groupKind, identityOf, keyOf, refOf, type KubeObject, type Ref } from '../model/objects.js'
import { isChange, type Action, type ResourceReport } from '../model/report.js'
import { changeOf } from './change.js'
import { withoutDroppedDefaults } from './defaults.js'
import { doubtAbout, isEncrypted, isMasked, withoutMarks } from './manifest-set.js'
import { withoutIgnored, withoutMadeUp, withoutNoOps } from './noise.js'
import { declaredPartOf } from './real-changes.js'
import type { DiffSides, DryRun } from './sides.js'

type Row = Omit<ResourceReport, 'group' | 'kind' | 'namespace' | 'name'>

const UNCHANGED: Row = { action: 'unchanged' }

/** A row for each object: what the controller would do to it if the proposal were deployed. */
export async function compare(given: DiffSides): Promise<ResourceReport[]> {
  const read = memoize((ref: Ref) => given.destination.read(ref), { getCacheKey: keyOf })
  const destination = { ...given.destination, read }
  const sides = { ...given, destination, samples: given.samples && once(given.samples) }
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
  const compared = (await Promise.all(rows)).flat()
  const written = async (row: ResourceReport, targetDiffers: boolean): Promise<ResourceReport> => ({
    ...identityOf(row),
    ...(await rowAsWritten(sides, row, targetDiffers)),
  })
  // The changes come first, since only one that the controller is sure to see has it write the other objects too.
  const changed = await Promise.all(
    compared.map(async (row) => (differs(row) ? written(row, true) : undefined)),
  )
  const targetDiffers = changed.some((row) => row && differs(row)) || (await isOutOfSyncAnyway(sides))
  return Promise.all(compared.map(async (row, index) => changed[index] ?? written(row, targetDiffers)))
}

function differs(row: ResourceReport): boolean {
  return !row.hook && (isChange(row) || row.action === 'failed')
}

/** Made-up values are no change to a reader, but they are one to the controller. */
async function isOutOfSyncAnyway(sides: DiffSides): Promise<boolean> {
  const { before, after, listed, rules } = sides
  if ([...listed.values()].some(({ state }) => state === 'drifted')) return true
  for (const [key, object] of after) {
    const counted = withoutIgnored(before.get(key) ?? object, object, rules.ignoredIn(object, undefined))
    if (
      rules.hookOf(object) === undefined &&
      !isAlike(counted, object) &&
      (await hasMadeUpValues(sides, key))
    )
      return true
  }
  return false
}

/** A controller compares to decide whether it writes. The write may then do more than the comparison showed. */
async function rowAsWritten(
  sides: DiffSides,
  compared: ResourceReport,
  targetDiffers: boolean,
): Promise<Row> {
  const key = keyOf(compared)
  const object = sides.after.get(key)
  if (!object || compared.hook || compared.action === 'unknown') return compared
  const live = async (): Promise<KubeObject | undefined> => {
    const read = await sides.destination.read(refOf(object))
    return read === 'unreadable' ? undefined : read
  }
  const finding = { previous: sides.before.get(key), differs: differs(compared), targetDiffers, live }
  const { writesIgnored, whyRecreated, whyRefused, whyUnsure } =
    (await sides.rules.handlingOf?.(object, finding)) ?? {}
  if (whyUnsure && differs(compared)) return { ...compared, action: 'unknown', message: whyUnsure }
  const refused = whyRefused?.(await live())
  if (refused) return { ...compared, action: 'failed', message: refused }
  if (compared.action === 'created' || !(writesIgnored || whyRecreated)) return compared

  const rules = { ...sides.rules, ignoredIn: () => [], ...(whyRecreated && { replaces: () => true }) }
  const listed = new Map([[key, { ref: refOf(object), state: 'unsure' as const }]])
  const written = (await rowOfWanted({ ...sides, rules, listed }, object)) ?? compared
  if (written.action === 'failed' || written.action === 'unknown') return written
  if (whyRecreated) {
    const { losesData } = changeOf('replaced', (await live()) ?? object, undefined)
    return { ...written, action: 'replaced', message: whyRecreated, losesData, fieldChanges: undefined }
  }
  if (written.diff === compared.diff) return compared
  return {
    ...written,
    message: 'a sync also writes its ignored fields, without RespectIgnoreDifferences=true',
  }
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
  const kept = rules.whyKept(live ?? manifest ?? named)
  const { losesData } = changeOf('pruned', live ?? manifest ?? named, undefined)
  // What was left behind long ago is no news.
  if (kept && !manifest) return undefined
  if (kept?.isUnsure) {
    const message = `it may be deleted: ${kept.why}, which only some versions of its controller heed`
    return { action: 'unknown', message, losesData }
  }
  if (kept) return { action: 'skipped', message: `it leaves the source, but ${kept.why}` }
  const shown = manifest ?? live
  return { action: 'pruned', ...(shown && changeOf('pruned', withoutMarks(shown), undefined)), losesData }
}

async function rowOfWanted(sides: DiffSides, object: KubeObject): Promise<Row | undefined> {
  const { rules, destination } = sides
  const key = keyOf(refOf(object))
  const manifest = sides.before.get(key)
  const hook = rules.hookOf(object)
  const doubt = hook === '' ? undefined : doubtAbout(object)
  if (doubt) return { action: 'unknown', message: doubt }
  // To its controller, the ordinary object has left the source. A Job loses nothing by that.
  if (hook && manifest && rules.hookOf(manifest) === undefined && object.kind !== 'Job') {
    const { losesData } = changeOf('pruned', manifest, undefined)
    return { action: 'unknown', message: 'it becomes a hook, so its controller may delete it', losesData }
  }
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
  const untouched = rules.whyUntouched(object, live)
  if (untouched)
    return isSame ? UNCHANGED : { action: 'unchanged', message: `its manifest changes, but ${untouched}` }

  const tried = await dryRunFor(sides, object, live, applied)
  if (tried.is === 'refused' && rules.replaces(object, live)) {
    const obstacle = tried.immutableFields ?? (tried.isInvalid && (await isValidAnew(sides, object)) && 'it')
    if (obstacle)
      return { ...row('replaced', counted, object), message: `${obstacle} cannot be changed in place` }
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

/** Under force, both engines recreate an object on any invalid update. A dry run can create it only by another name. */
async function isValidAnew(sides: DiffSides, object: KubeObject): Promise<boolean> {
  const metadata = { ...object.metadata, name: `${object.metadata.name.slice(0, 40)}x-anew` }
  return (await dryRunFor(sides, { ...object, metadata })).is === 'accepted'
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
