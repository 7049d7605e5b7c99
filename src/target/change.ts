import { joinNames } from '../base/text.js'
import { capabilitiesOf } from '../clients/kube/capabilities.js'
import type { Cluster } from '../clients/kube/cluster.js'
import { manifestSetOf, type ManifestSet } from '../diff/manifest-set.js'
import type { DiffSides, Listed, Rules, Samples } from '../diff/sides.js'
import { describe, refOf, type KubeObject, type Ref } from '../model/objects.js'
import type { Proposal } from '../model/proposal.js'
import type { Source } from '../model/source.js'
import { BrokenSource, Unrenderable } from '../render/errors.js'
import type { Renderer } from '../render/renderer.js'
import type { Placement } from './target.js'
import type { Task } from './task.js'

/** What a diff asks about one target. One of `live` and `proposed` is always there. */
export interface DiffQuery {
  /** Lasts as long as the step. */
  task: Task
  proposal: Proposal
  live: KubeObject | undefined
  /** The target's own object, as what applies it would leave it. */
  proposed: KubeObject | undefined
  /** The step's own, and neither a child nor something above one. The step's inputs are meant for it. */
  isTarget: boolean
  /** The user means to sync the targets with `prune`. */
  prunes: boolean
  /** The targets were found by `from-repository`, and not named. */
  isFound: boolean
  readLive: (ref: Ref) => Promise<KubeObject | undefined>
  readProposed: (ref: Ref) => Promise<KubeObject | undefined>
  /** Each source is rendered once in a step, and once more for each further `round`. */
  render: (source: Source, cluster: Cluster | undefined, round?: number) => Promise<ManifestSet>
}

export interface ProposedChange extends DiffSides {
  /** False if the proposal leaves its source as it is. Then nothing was rendered, and `listed` is all that is known. */
  isTouched: boolean
  revision?: string
  previousRevision?: string
  placement: Placement
  /** Why the diff is not whole. */
  doubt?: string
  warnings?: string[]
  isSuspended?: boolean
}

export const NOTHING: ManifestSet = new Map()

export async function renderSet(
  renderer: Renderer,
  source: Source,
  cluster: Cluster | undefined,
): Promise<ManifestSet> {
  const objects = await renderer.render(source, async () => cluster && capabilitiesOf(cluster))
  const namespace = source.kind === 'Kustomization' ? '' : source.namespace
  return manifestSetOf(objects, namespace, async (kind) => (await cluster?.find(kind))?.namespaced)
}

/** A render of what is deployed is trusted only if it has the objects that the controller lists. */
export async function trusted(
  rendering: Promise<ManifestSet>,
  listed: ReadonlyMap<string, Listed>,
  rules: Rules,
): Promise<ManifestSet> {
  const deployed = await rendering.catch((error: unknown) => {
    if (!(error instanceof BrokenSource)) throw error
    throw new Unrenderable(`its controller renders what is deployed, but this run cannot: ${error.message}`)
  })
  const isApplied = (object: KubeObject): boolean =>
    rules.hookOf(object) === undefined && !rules.whyUntouched(object)
  const lacking = [...listed].flatMap(([key, { ref, state }]) =>
    state === 'extra' || deployed.has(key) ? [] : ref,
  )
  const surplus = [...deployed].flatMap(([key, object]) =>
    listed.has(key) || !isApplied(object) ? [] : refOf(object),
  )
  const differences = Object.entries({ lacks: lacking, adds: surplus })
    .filter(([, refs]) => refs.length > 0)
    .map(([verb, refs]) => `${verb} ${joinNames(refs.map(describe), 3)}`)
  if (differences.length === 0) return deployed
  throw new Unrenderable(
    `what is deployed renders differently here than in its controller (it ${differences.join(' and ')}), so no diff can be trusted.`,
  )
}

/** For a target that its controller fails on, which a proposal may well mend. */
export function ifRenderable(rendering: Promise<ManifestSet>): Promise<ManifestSet> {
  return rendering.catch((error: unknown) => {
    if (error instanceof BrokenSource) return NOTHING
    throw error
  })
}

export async function samplesOf(
  { render }: DiffQuery,
  before: Source | undefined,
  after: Source | undefined,
  cluster: Cluster | undefined,
): Promise<Samples> {
  const round = async (count: number): Promise<(ManifestSet | undefined)[]> => [
    before && (await ifRenderable(render(before, cluster, count))),
    after && (await render(after, cluster, count)),
  ]
  const [first, second] = [await round(0), await round(1)]
  return { before: first[0], after: first[1], beforeAgain: second[0], afterAgain: second[1] }
}
