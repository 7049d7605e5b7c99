import { isDeepStrictEqual } from 'node:util'
import { isCanaryController } from '../health/canary/canary.js'
import { lastAppliedTo, owns, ownsLastApplied, pathsOwnedBy, type Manager } from '../model/fields.js'
import { OWNER_KEYS } from '../model/marks/owners.js'
import type { KubeObject } from '../model/objects.js'
import { valueAt, type Path } from '../model/paths.js'

/** Whoever writes a target's objects: this step, or a controller. */
export interface Deployer {
  /** Its field managers. */
  names: RegExp
  /** A controller may write an object again, or make it anew, for the same revision. */
  isController: boolean
  /** Fields that the user has told it to leave to others. */
  ignores?: (object: KubeObject, path: Path, by: string | undefined) => boolean
}

/** A value that the deployer set, and that is no longer there. */
export interface Alteration {
  path: Path
  /** Absent where the change came before the first read, and left no record. */
  was?: unknown
  is: unknown
  /** Absent for a removal, which leaves no field manager. */
  by?: string
}

/** Compares an object with `first`, the earliest version that was read after the deployer's write. */
export function alterationsOf(first: KubeObject, live: KubeObject, deployer: Deployer): Alteration[] {
  const [before, after] = [entriesOf(first, deployer), entriesOf(live, deployer)]
  const others = (live.metadata.managedFields ?? []).filter((it) => !after.includes(it))
  const declared = declarationOf(first, before)
  const wasRewritten = deployer.isController && timeOf(after) > timeOf(before)
  const isSuperseded = (path: Path): boolean =>
    deployer.isController && (wasRewritten || after.some((it) => owns(it, path)))

  const sinceFirst = before
    .flatMap(pathsOwnedBy)
    .filter((path) => isOwnerMark(path) || !isSuperseded(path))
    // A client-side apply also owns the defaults that the server filled in.
    .filter((path) => !declared || valueAt(declared, path) !== undefined)
    .map((path) => ({ path, was: valueAt(first, path) }))
    .filter(({ was }) => isSet(was))
  const found = [...sinceFirst, ...(deployer.isController ? takenFrom(live, after, others) : [])]
  return [...new Map(found.reverse().map((it) => [JSON.stringify(it.path), it])).values()]
    .reverse()
    .flatMap(({ path, was }) => {
      const is = valueAt(live, path)
      if (isDeepStrictEqual(was, is)) return []
      const taker = others.find((it) => owns(it, path))
      const isExcused =
        isExpected(path, taker) ||
        isByCanary(live, path, taker) ||
        deployer.ignores?.(live, path, taker?.manager)
      return isExcused ? [] : { path, was, is, by: taker?.manager }
    })
}

export function entriesOf({ metadata }: KubeObject, { names }: Deployer): Manager[] {
  return (metadata.managedFields ?? []).filter((it) => names.test(it.manager ?? '') && !it.subresource)
}

/** A controller's write may be changed before it is first read. What others have taken from it still shows. */
function takenFrom(live: KubeObject, own: Manager[], others: Manager[]): { path: Path; was?: unknown }[] {
  const declared = declarationOf(live, own)
  const isOwn = (path: Path): boolean => own.some((it) => owns(it, path))
  return others
    .flatMap(pathsOwnedBy)
    .filter((path) => !isOwn(path))
    .map((path) => ({ path, was: declared && valueAt(declared, path) }))
    .filter(({ path, was }) =>
      declared
        ? isSet(was)
        : path.at(-1) === 'image' && typeof path.at(-2) === 'object' && isOwn(path.slice(0, -1)),
    )
}

/** The manifest, where the deployer has left it on the object. */
function declarationOf(object: KubeObject, own: Manager[]): object | undefined {
  if (!own.some((it) => it.operation === 'Update' && ownsLastApplied(it))) return undefined
  const manifest = lastAppliedTo(object)
  // The server moves a Secret's `stringData` to `data`, so its manifest does not show what was set.
  return manifest?.kind && manifest.kind !== 'Secret' ? manifest : undefined
}

function timeOf(entries: readonly Manager[]): string {
  return entries.reduce((latest, { time = '' }) => (time > latest ? time : latest), '')
}

/** Two owners of one engine share a field manager, so only their marks tell them apart. */
function isOwnerMark(path: Path): boolean {
  return path.length === 3 && path[0] === 'metadata' && OWNER_KEYS.includes(path[2] as string)
}

/** An empty value is a place for others to fill. */
function isSet(value: unknown): boolean {
  return typeof value === 'object' ? Object.keys(value ?? {}).length > 0 : value !== undefined && value !== ''
}

/** Manifests hold a first value for these, which an autoscaler or a certificate's injector is there to replace. */
function isExpected(path: Path, taker: Manager | undefined): boolean {
  const isAutoscaler = taker?.subresource === 'scale' && !taker.manager?.startsWith('kubectl')
  return isAutoscaler || path.at(-1) === 'caBundle' || path[0] === 'status'
}

/** Flagger and Argo Rollouts move replicas, selectors and routes. What a pod runs is not theirs to change. */
function isByCanary(live: KubeObject, path: Path, taker: Manager | undefined): boolean {
  if (path[1] === 'template' && path[3] !== 'nodeSelector') return false
  // A removal leaves no manager, and Flagger writes the ports and annotations of a Service anew.
  return taker ? isCanaryController(taker.manager) : live.kind === 'Service' && isSteered(live)
}

/** Whether Flagger or Argo Rollouts holds a part of its spec. */
export function isSteered({ metadata }: KubeObject): boolean {
  return (metadata.managedFields ?? []).some((it) => isCanaryController(it.manager) && owns(it, ['spec']))
}
