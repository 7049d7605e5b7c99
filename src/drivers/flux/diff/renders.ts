import { isDeepStrictEqual } from 'node:util'
import { Refusal } from '../../../base/errors.js'
import { driftedFields } from '../../../diff/drift.js'
import { destinationIn } from '../../../diff/dry-run.js'
import { doubtAbout, isEncrypted, type ManifestSet } from '../../../diff/manifest-set.js'
import type { DiffSides, Listed } from '../../../diff/sides.js'
import { describe, keyOf, refOf, type KubeObject } from '../../../model/objects.js'
import { isVersion, type Move } from '../../../model/proposal.js'
import { isFullCommit } from '../../../model/revisions.js'
import { Unrenderable } from '../../../render/errors.js'
import {
  ifRenderable,
  NOTHING,
  samplesOf,
  trusted,
  type DiffQuery,
  type ProposedChange,
} from '../../../target/change.js'
import type { Task } from '../../../target/task.js'
import { refuseForeignCommit } from '../../../verdict/revision.js'
import { inventoryOf, placementOf } from '../inventory.js'
import type { FluxObject } from '../objects.js'
import { filesOf } from '../source.js'
import { withDoubtedSecrets } from './encrypted.js'
import { addressOf, revisionOf } from './files.js'
import { nextRelease, type NextRelease } from './release.js'
import { fluxRules } from './rules.js'
import { isBeyondProposal, isSettled, Reading, sidesOf, type Sides } from './sides.js'

export async function fluxChange(given: DiffQuery): Promise<ProposedChange> {
  const reading = new Reading(given)
  const { query } = reading
  const { task, render } = query
  const [live, proposed] = [query.live, query.proposed] as (FluxObject | undefined)[]
  // A render of its ciphertext would be false, and would show the live values that it seems to replace.
  if (proposed && isEncrypted(proposed)) throw new Unrenderable('it changes and is encrypted.')
  const target = (proposed ?? live) as FluxObject
  const isRelease = target.kind === 'HelmRelease'
  const placement = placementOf(task, target)
  const { cluster } = placement
  const isSure = live !== undefined && isSettled(live)
  const inventory = live && inventoryOf(live)
  const listed = new Map(
    (inventory ?? []).map((ref): [string, Listed] => [
      keyOf(ref),
      { ref, state: isSure ? 'synced' : 'unsure' },
    ]),
  )
  const common = {
    listed,
    isSuspended: proposed?.spec.suspend,
    placement,
    destination: destinationIn(cluster),
  }
  const untouched = {
    ...common,
    rules: fluxRules(target, false),
    isTouched: false,
    before: NOTHING,
    after: NOTHING,
  }
  if (await isBeyondProposal(query)) return untouched
  if (live && placementOf(task, live).id !== placement.id)
    throw new Unrenderable('its "kubeConfig" changes, so it may move to another cluster.')

  const sides = await sidesOf(query)
  const next: Sides & Omit<NextRelease, keyof Sides> = isRelease
    ? await nextRelease(query, sides as NextRelease)
    : sides
  const { before, after, warnings, whyReinstalled } = next
  const revisions = { previousRevision: before && revisionOf(before), revision: after && revisionOf(after) }
  const isTouched = !isDeepStrictEqual(before, after)
  reading.requireModelled(isTouched)
  if (!isTouched) return { ...untouched, ...revisions, warnings }

  const rules = fluxRules(target, !proposed, whyReinstalled)
  const rendering = before ? render(before, cluster) : Promise.resolve(NOTHING)
  if (isRelease) listAsHelmDoes(listed, await ifRenderable(rendering), inventory !== undefined, isSure)
  const deployed = await (isSure ? trusted(rendering, listed, rules) : ifRenderable(rendering))
  // Its source may have moved on since the chart was packaged, so what is live counts.
  if (before?.kind === 'HelmRelease' && before.chart.from === 'git')
    for (const entry of listed.values()) entry.state = 'unsure'
  const change = {
    ...common,
    ...revisions,
    rules,
    isTouched,
    warnings,
    samples: isRelease ? () => samplesOf(query, before, after, cluster) : undefined,
    before: deployed,
    after: after ? await render(after, cluster) : NOTHING,
  }
  return {
    ...change,
    after: await withDoubtedSecrets(change, before, after),
    doubt: next.isOldPackage ? await doubtAboutPackage(change) : undefined,
  }
}

/** Flux upgrades with the chart as it packaged it, and does not record from which commit that was. */
async function doubtAboutPackage({
  before,
  after,
  destination,
  samples,
}: DiffSides): Promise<string | undefined> {
  for (const [key, manifest] of before) {
    // What `lookup` fills in never matches, and its row says so.
    if (doubtAbout(after.get(key) ?? manifest)) continue
    const live = await destination.read(refOf(manifest))
    const paths = typeof live === 'object' ? driftedFields(manifest, live).map(({ path }) => path) : []
    const again = paths.length > 0 ? (await samples?.())?.beforeAgain?.get(key) : undefined
    const madeUp = driftedFields(manifest, again ?? manifest).map(({ path }) => path)
    const field = paths.find((path) => !madeUp.includes(path))
    if (field)
      return `${field} of ${describe(refOf(manifest))} is not as its chart in Git has it, so Flux may hold an older package of that version. Raise the chart's version.`
  }
  return undefined
}

/** The inventory also has the CRDs that Helm installs once and then leaves alone, and before Flux 2.8 there is none. */
function listAsHelmDoes(
  listed: Map<string, Listed>,
  deployed: ManifestSet,
  hasInventory: boolean,
  isSure: boolean,
): void {
  const isDefinition = ({ kind }: { kind: string }): boolean => kind === 'CustomResourceDefinition'
  for (const [key, { ref }] of listed) if (isDefinition(ref) && !deployed.has(key)) listed.delete(key)
  for (const [key, object] of deployed)
    if (!hasInventory || isDefinition(object))
      listed.set(key, { ref: refOf(object), state: isSure ? 'synced' : 'unsure' })
}

export async function movesOf({ goal, origin, cluster }: Task, live: KubeObject): Promise<Move[]> {
  const [asked] = goal.revisions
  if (!asked) return []
  if (asked.source) throw new Refusal('it has one source, so "revision" takes no source=.')
  const files = await filesOf(live, (ref) => cluster.get(ref))
  const fits = { git: true, oci: !isFullCommit(asked.revision), repository: isVersion(asked.revision) }
  if (!fits[files.from]) return []
  if (files.from === 'git') refuseForeignCommit(origin, asked.revision, files.url)
  const { url, revision } = addressOf(files)
  return [{ url, from: [revision], to: asked.revision }]
}
