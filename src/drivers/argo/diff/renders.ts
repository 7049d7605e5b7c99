import { isDeepStrictEqual } from 'node:util'
import { once } from 'es-toolkit/function'
import { Refusal } from '../../../base/errors.js'
import type { Cluster } from '../../../clients/kube/cluster.js'
import { manifestSetOf, type ManifestSet } from '../../../diff/manifest-set.js'
import { requireModelled } from '../../../diff/modelled.js'
import type { DiffSides, Samples } from '../../../diff/sides.js'
import { isKind } from '../../../model/kinds.js'
import { isFullCommit } from '../../../model/revisions.js'
import { gitRevisionOf, type ApplicationSource } from '../../../model/source.js'
import { isRendered, openPart } from '../../../render/argo/application.js'
import { ifRenderable, NOTHING, samplesOf, trusted, type DiffQuery } from '../../../target/change.js'
import type { ArgoApi } from '../api.js'
import type { Application } from '../application.js'
import { SOURCE } from './fields.js'

export interface Sides extends Pick<DiffSides, 'listed' | 'rules'> {
  query: DiffQuery
  cluster: Cluster | undefined
  before: ApplicationSource | undefined
  after: ApplicationSource | undefined
  /** Argo CD has compared the cluster with `before`. */
  isSure: boolean
}

type Renders = Pick<DiffSides, 'before' | 'after' | 'samples' | 'hidden'>

export async function renderHere({
  query,
  cluster,
  before,
  after,
  isSure,
  listed,
  rules,
}: Sides): Promise<Renders> {
  const render = async (source: ApplicationSource | undefined): Promise<ManifestSet> => {
    if (!source) return NOTHING
    await requireModelledOptions(query, source)
    return query.render(source, cluster)
  }
  const rendering = render(before)
  return {
    before: await (isSure ? trusted(rendering, listed, rules) : ifRenderable(rendering)),
    after: await render(after),
    samples: async () => (mayMakeUpValues(query) ? samplesOf(query, before, after, cluster) : undefined),
  }
}

/** An `.argocd-source.yaml` can set what the spec does not show. */
async function requireModelledOptions({ task }: DiffQuery, source: ApplicationSource): Promise<void> {
  for (const part of source.parts.filter(isRendered)) {
    const { options, label } = await openPart(task.renderer.tools, source, part)
    requireModelled(options, SOURCE, `with its ".argocd-source" files, ${label}`)
  }
}

export async function renderOnServer(
  sides: Sides,
  app: Application,
  manifests: NonNullable<ArgoApi['manifests']>,
): Promise<Renders> {
  const { query, cluster, listed } = sides
  const ask = async (source: ApplicationSource | undefined, noCache = false): Promise<ManifestSet> => {
    if (!source) return NOTHING
    const objects = await manifests(
      app,
      source.parts.map(({ targetRevision = '' }) => targetRevision),
      { noCache },
    )
    return manifestSetOf(objects, source.namespace, async (kind) => {
      const known = [...listed.values()].find(({ ref }) => isKind(ref, kind))
      return known ? known.ref.namespace !== '' : (await cluster?.find(kind))?.namespaced
    })
  }
  const deployed = ask(sides.before)
  const [before, after] = await Promise.all([
    sides.isSure ? deployed : ifRenderable(deployed),
    ask(sides.after),
  ])

  // The server masks Secrets, and answers from its cache. Where this run can render too, that fills both gaps.
  const here = once(() =>
    renderHere(sides).catch((error: unknown) =>
      error instanceof Refusal ? undefined : Promise.reject(error as Error),
    ),
  )
  const samples = async (): Promise<Samples | undefined> => {
    if (!mayMakeUpValues(query)) return undefined
    const own = await (await here())?.samples?.()
    if (own || !isSafeToRenderAnew(sides)) return own
    return { after, afterAgain: await ask(sides.after, true) }
  }
  const secrets = [...after].flatMap(([key, { kind }]) => (kind === 'Secret' && before.has(key) ? key : []))
  if (secrets.length === 0 || isDeepStrictEqual(sides.before, sides.after)) return { before, after, samples }
  if (await differsOnlyInProse(sides)) return { before, after, samples }
  const own = await here()
  const seen = secrets.filter((key) => own?.before.has(key) && own.after.has(key))
  const withSecrets = (served: ManifestSet, rendered: ManifestSet = NOTHING): ManifestSet =>
    new Map([...served, ...[...rendered].filter(([key]) => seen.includes(key))])
  return {
    samples,
    before: withSecrets(before, own?.before),
    after: withSecrets(after, own?.after),
    hidden: new Set(secrets.filter((key) => !seen.includes(key))),
  }
}

/** Spares a pull request that edits a README the doubt about every Secret. False if Git cannot be read. */
async function differsOnlyInProse({ query, before, after }: Sides): Promise<boolean> {
  const { git } = query.task.renderer.tools
  const parts = (after?.parts ?? []).map(async (part, index) => {
    const [from = '', to = ''] = [before?.parts[index]?.targetRevision, part.targetRevision]
    if (from === to) return true
    if (!gitRevisionOf(part) || ![from, to].every(isFullCommit)) return false
    return (await git.repository(part.repoURL).changedPaths(from, to)).every((path) => /\.md$/i.test(path))
  })
  return (await Promise.all(parts).catch(() => [false])).every(Boolean)
}

function mayMakeUpValues({ live }: DiffQuery): boolean {
  const { sourceType, sourceTypes = [sourceType] } = (live as Application | undefined)?.status ?? {}
  return sourceTypes.some((type) => type !== 'Kustomize' && type !== 'Directory')
}

/** A fresh render replaces the cached one. For a source that is deployed, Argo CD would then sync new random values. */
function isSafeToRenderAnew({ before, after }: Sides): boolean {
  const [part, another] = after?.parts ?? []
  const { chart, targetRevision = '' } = part ?? {}
  const isExact = chart ? /^v?\d+\.\d+\.\d+\S*$/.test(targetRevision) : isFullCommit(targetRevision)
  return !another && isExact && before !== undefined && targetRevision !== before.parts[0]?.targetRevision
}
