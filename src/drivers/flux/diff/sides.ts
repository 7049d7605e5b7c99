import { isDeepStrictEqual } from 'node:util'
import { Refusal } from '../../../base/errors.js'
import { requireModelled } from '../../../diff/modelled.js'
import { conditionOf, describe, keyOf, refOf, type KubeObject } from '../../../model/objects.js'
import { revisionUnder } from '../../../model/proposal.js'
import { isSameRepository } from '../../../model/revisions.js'
import { BrokenSource } from '../../../render/errors.js'
import { tagIn } from '../../../render/tag-ranges.js'
import type { DiffQuery } from '../../../target/change.js'
import { newestRelease, type FluxObject } from '../objects.js'
import { commitIn } from '../revisions.js'
import { fluxSourceOf, inputsOfArtifact, sourceObjectOf, type Lookup, type SourceObject } from '../source.js'
import { MODELLED } from './fields.js'
import { addressOf, filesIn, withRevision, type FluxSource } from './files.js'

/** The deployed source and the proposed one, each at one revision. */
export interface Sides {
  before?: FluxSource
  after?: FluxSource
}

/** A query that keeps the objects that it has read, to hold them against the modelled fields. */
export class Reading {
  readonly #read = { live: new Map<string, KubeObject>(), proposed: new Map<string, KubeObject>() }
  readonly query: DiffQuery

  constructor(given: DiffQuery) {
    const kept = (side: 'live' | 'proposed', object: KubeObject | undefined): KubeObject | undefined => {
      if (object && object.kind in MODELLED) this.#read[side].set(keyOf(refOf(object)), object)
      return object
    }
    this.query = {
      ...given,
      live: kept('live', given.live),
      proposed: kept('proposed', given.proposed),
      readLive: async (ref) => kept('live', await given.readLive(ref)),
      readProposed: async (ref) =>
        kept('proposed', await withRangeResolved(given, await given.readProposed(ref))),
    }
  }

  /** Unless `all`, a field that stays as it is does not count, since nothing is rendered. */
  requireModelled(all: boolean): void {
    const { live, proposed } = this.#read
    for (const [key, object] of [...live, ...proposed])
      if (all || !isDeepStrictEqual(live.get(key)?.spec, proposed.get(key)?.spec)) {
        const subject = key === keyOf(this.query.task.target) ? 'it' : describe(refOf(object))
        requireModelled(object.spec, MODELLED[object.kind] ?? [], subject)
      }
  }
}

/** The status of a source tells which tag its range stood for when Flux last looked, and only for that range. */
async function withRangeResolved(
  { task, proposal, readLive }: DiffQuery,
  object: KubeObject | undefined,
): Promise<KubeObject | undefined> {
  const { url = '', ref } = (object as SourceObject | undefined)?.spec ?? {}
  if (!object || !ref?.semver) return object
  const { spec } = ((await readLive(refOf(object))) ?? {}) as SourceObject
  const isSame = spec?.url === url && spec.ref?.semver === ref.semver
  if (object.kind !== 'GitRepository') return isSame ? object : { ...object, status: undefined }
  if (isSame && proposal.length > 0) return object
  const tag = await tagIn(task.renderer.tools.git.repository(url), ref.semver)
  if (!tag) throw new BrokenSource(`${url} has no tag in the range "${ref.semver}".`)
  return { ...object, status: { artifact: { revision: tag } } }
}

/** A source that only Flux can fetch is no obstacle while nothing about it changes. */
export async function isBeyondProposal({
  live,
  proposed,
  proposal,
  readLive,
  readProposed,
}: DiffQuery): Promise<boolean> {
  if (!live || !proposed || proposal.length === 0 || !isDeepStrictEqual(live.spec, proposed.spec))
    return false
  const inputsOf = async (object: KubeObject, lookup: Lookup): Promise<SourceObject[] | undefined> => {
    const { source } = await sourceObjectOf(object, lookup)
    if (!['Bucket', 'ExternalArtifact'].includes(source.kind)) return undefined
    const { sources = [], copies } = (await inputsOfArtifact(source, lookup)) ?? {}
    const { valuesFrom = [], postBuild } = (object as FluxObject).spec
    const settings = [...valuesFrom, ...(postBuild?.substituteFrom ?? [])].map(
      ({ kind = 'ConfigMap', name }) =>
        lookup({ group: '', kind, namespace: object.metadata.namespace ?? '', name }),
    )
    return [source, ...sources, { copies, settings: await Promise.all(settings) }] as SourceObject[]
  }
  const [now, then] = await Promise.all([inputsOf(live, readLive), inputsOf(proposed, readProposed)])
  const isMoved = ({ spec }: SourceObject): boolean =>
    proposal.some(({ url }) => isSameRepository(spec?.url ?? '', url))
  return now !== undefined && isDeepStrictEqual(now, then) && !now.some(isMoved)
}

export async function sidesOf({
  task,
  proposal,
  live,
  proposed,
  readLive,
  readProposed,
}: DiffQuery): Promise<Sides> {
  const sourceOf = (object: KubeObject | undefined, lookup: Lookup): Promise<FluxSource> | undefined =>
    object && fluxSourceOf(object, lookup)

  const at = live && (await deployedRevisionOf(live as FluxObject, readLive))
  const [current, wanted] = await Promise.all([
    sourceOf(at ? live : undefined, readLive)?.catch((error: unknown) => {
      // The proposal may bring the very setting that it lacks.
      if (error instanceof Refusal && !isSettled(live as FluxObject)) return undefined
      throw error
    }),
    sourceOf(proposed, readProposed),
  ])
  const before = current && at ? withRevision(current, at) : undefined
  if (!wanted) return { before }

  const [was, follows] = [current && addressOf(filesIn(current)), addressOf(filesIn(wanted))]
  const followSame = was?.url === follows.url && was.revision === follows.revision
  const named = revisionUnder(proposal, follows, followSame ? at : undefined)
  const isGit = filesIn(wanted).from === 'git'
  const revision = isGit ? await task.renderer.tools.commitOf({ ...follows, revision: named }) : named
  return { before, after: withRevision(wanted, revision) }
}

/** Undefined if it has never deployed. */
async function deployedRevisionOf(live: FluxObject, readLive: Lookup): Promise<string | undefined> {
  const release = newestRelease(live)
  const { lastAppliedRevision, lastAppliedOriginRevision } = live.status ?? {}
  const digestIn = (revision: string | undefined): string | undefined =>
    revision?.replace(/^.*@/, '').replace(/^sha1:/, '')
  if (!release && (!lastAppliedRevision || live.spec.sourceRef?.kind !== 'ExternalArtifact'))
    return digestIn(lastAppliedRevision)
  const { source, copies } = await sourceObjectOf(live, readLive)
  // A generated artifact goes by the digest of its own files, unless its generator passes a revision on.
  const passedOn =
    !release &&
    source.kind === 'GitRepository' &&
    (commitIn(lastAppliedRevision) ?? commitIn(lastAppliedOriginRevision))
  if (!release || copies || source.kind === 'GitRepository')
    return passedOn || digestIn(source.status?.artifact?.revision)
  // Flux adds the generation to the version of a chart whose values files it has merged.
  return source.kind === 'OCIRepository' ? release.ociDigest : release.chartVersion?.replace(/\+\d+$/, '')
}

/** Whether what it lists is what its last good revision renders to. */
export function isSettled(live: FluxObject): boolean {
  const { observedGeneration, lastAppliedRevision, lastAttemptedRevision } = live.status ?? {}
  const release = newestRelease(live)
  const isApplied = release
    ? release.status === 'deployed'
    : lastAppliedRevision !== undefined && lastAppliedRevision === lastAttemptedRevision
  return (
    isApplied &&
    observedGeneration === live.metadata.generation &&
    conditionOf(live, 'Ready')?.status !== 'False'
  )
}
