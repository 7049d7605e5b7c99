import { join } from 'node:path'
import { uniq } from 'es-toolkit/array'
import { memoize } from 'es-toolkit/function'
import { Refusal } from '../../base/errors.js'
import { tolerate } from '../../clients/http/api-error.js'
import { capabilitiesOf } from '../../clients/kube/capabilities.js'
import { Files } from '../../edit/files.js'
import { valuesOfRelease } from '../../edit/helm-release.js'
import { Outranked, valuesEdits, type Values } from '../../edit/helm-values.js'
import { folderEdits } from '../../edit/kustomize.js'
import type { Checkout, Tips } from '../../edit/tips.js'
import { listAt, textAt } from '../../edit/yaml-nodes.js'
import { sameName } from '../../model/images.js'
import type { ImageOverride } from '../../model/inputs.js'
import { HELM_RELEASE, isKind, KUSTOMIZATION } from '../../model/kinds.js'
import { fluxApplierOf } from '../../model/marks/flux.js'
import { describe, identityOf, keyOf, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import type { Expectation } from '../../model/revisions.js'
import type { GitRevision, HelmReleaseSource, KustomizationSource } from '../../model/source.js'
import { BrokenSource, Unrenderable } from '../../render/errors.js'
import { GeneratedTree } from '../../render/flux/generated-artifact.js'
import { openChart } from '../../render/flux/helm-release.js'
import type { GitSources, Part } from '../../target/git-sources.js'
import { readController } from '../../target/target.js'
import type { Task } from '../../target/task.js'
import type { Check } from '../../verdict/check.js'
import { expectationFor, matchRevision, revisionCheck } from '../../verdict/revision.js'
import { readChain, readDependencies } from './chain.js'
import type { FluxObject } from './objects.js'
import { holdsItsInputs } from './composed.js'
import { commitIn } from './revisions.js'
import { sourceOfHelmRelease, sourceOfKustomization, type Lookup } from './source.js'
import { WatchedObject } from './watched-object.js'

/** A Kustomization that reads Git. */
interface Build {
  source: KustomizationSource
  git: GitRevision
}

export async function gitSourcesOf(task: Task, object: FluxObject): Promise<GitSources> {
  const ref = identityOf(refOf(object))
  const isRelease = isKind(ref, HELM_RELEASE)
  if (!isRelease && !isKind(ref, KUSTOMIZATION))
    throw new Refusal('it deploys no image. Target the Kustomization or HelmRelease that uses it.')
  const applier = isRelease ? fluxApplierOf(object, KUSTOMIZATION) : ref
  if (!applier)
    throw new Refusal('no Kustomization applies it, so nothing tells where in Git its manifest is.')
  const kustomization = isRelease ? await task.shared(SharedReads).applier(applier) : object
  const source = await sourceOfKustomization(kustomization, (it) => task.cluster.get(it))
  if (source.artifact.from !== 'git')
    throw new Refusal(`it comes from ${source.artifact.url}, which is not a Git repository.`)
  const build = { source, git: source.artifact }
  return {
    ref,
    scope: source.path,
    homes: [build.git],
    parts: [isRelease ? releasePart(task, build, object) : kustomizationPart(task, build)],
    objects: uniq([object, kustomization]).map((it) => ({ task, object: it })),
    namespace: object.spec.targetNamespace ?? ref.namespace,
    async refuseIfHeld({ isChild }) {
      await refuseIfSuspended(task, ref, !isChild)
      if (isRelease) await refuseIfSuspended(task, applier, false)
    },
    hasCommit: isRelease
      ? (later) => applierHasCommit(later.beside(ref, task.cluster), applier, build.git, later.goal.commits)
      : undefined,
  }
}

/** What all the releases of a step would otherwise each read. */
class SharedReads {
  readonly applier: (ref: Ref) => Promise<KubeObject>
  /** Those in the namespace of this one. */
  readonly releasesBeside: (ref: Ref) => Promise<KubeObject[] | undefined>

  constructor(taskFor: (target: Ref) => Task) {
    this.applier = memoize(async (ref: Ref) => (await readController(taskFor(ref))).object, {
      getCacheKey: keyOf,
    })
    this.releasesBeside = memoize(
      (ref: Ref) =>
        taskFor(ref)
          .cluster.list({ ...HELM_RELEASE, namespace: ref.namespace })
          .catch(tolerate(403)),
      { getCacheKey: ({ namespace }) => namespace },
    )
  }
}

/**
 * A commit would lie in wait until the object or its source is resumed. So it would behind a dependency with the same
 * source, which has to take the commit first. The sync of a target is refused behind any suspended dependency.
 */
async function refuseIfSuspended(task: Task, ref: Ref, isTarget: boolean): Promise<void> {
  const watched = await WatchedObject.open(task, ref)
  const [chain, dependencies = []] = await Promise.all([
    readChain(task, watched.object),
    readDependencies(task, watched).catch(tolerate(403)),
  ])
  const { sourceRef } = watched.object.spec
  const holding = dependencies.filter(
    ({ object }) => isTarget || (sourceRef && object.spec.sourceRef?.name === sourceRef.name),
  )
  for (const it of [watched, ...chain, ...holding]) if (it.feed.current) it.requireActive()
}

/** The folder of the repository that the build's path comes from, and which of the repository's files reach the build. */
async function openFolder(
  { renderer }: Task,
  tips: Tips,
  { git, source }: Build,
): Promise<{ files: Checkout; folder: string; isPacked: (file: string) => boolean }> {
  const files = await tips.checkout(git)
  const tree = await renderer.tools.artifact((await tips.pin(source)).artifact)
  const artifact = new Files(tree.root)
  if (!(tree instanceof GeneratedTree))
    return {
      files,
      folder: files.locate(source.path) ?? '.',
      isPacked: (file) => Boolean(artifact.locate(file)),
    }
  const origins = new Set(tree.origins.values())
  const folder = files.locate(tree.originOf(artifact.locate(source.path) ?? '.')) ?? '.'
  return { files, folder, isPacked: (file) => origins.has(file) }
}

function kustomizationPart(task: Task, build: Build): Part {
  return {
    render: (tips) => tips.render(build.source, (at) => task.renderer.render(at)),

    async edits({ tips, wanted, running, sharingOf }) {
      refuseImageOverride(listAt(build.source.object, ['spec', 'images']), 'spec.images', wanted)
      const { files, folder, isPacked } = await openFolder(task, tips, build)
      const image = { wanted, running, sharingOf: (file: string) => sharingOf(files, file) }
      const ways = folderEdits(files, folder, image, isPacked)
      return ways.map((edits) => edits.map((edit) => ({ files, edit })))
    },
  }
}

function releasePart(task: Task, build: Build, live: KubeObject): Part {
  const { renderer, cluster } = task
  const ref = refOf(live)
  /** The release and its source, as the Kustomization would apply them. */
  const declared = async (
    tips: Tips,
  ): Promise<{ release: KubeObject; source: HelmReleaseSource; objects: KubeObject[] }> => {
    const objects = await kustomizationPart(task, build).render(tips)
    const find = (wanted: Ref): KubeObject | undefined =>
      objects.find((it) => it.metadata.name === wanted.name && keyOf(refOf(it)) === keyOf(wanted))
    const release = find(ref)
    if (!release) throw new Refusal(`${build.source.path} of ${build.git.url} no longer holds it.`)
    const lookup: Lookup = async (it) => (it.kind === 'ConfigMap' ? find(it) : undefined) ?? cluster.get(it)
    return {
      release,
      objects,
      source: await sourceOfHelmRelease({ ...release, status: live.status }, lookup),
    }
  }
  const renderChart = (source: HelmReleaseSource): Promise<KubeObject[]> =>
    renderer
      .render(source, () => capabilitiesOf(cluster).catch(tolerate(403)))
      .catch((error: unknown) => {
        // helm-controller renders with the cluster at hand, so a chart that needs its `lookup` fails only here.
        throw error instanceof BrokenSource ? new Unrenderable(error.message) : error
      })
  return {
    render: async (tips) => tips.render((await declared(tips)).source, renderChart),

    async edits({ tips, wanted, running, sharingOf }) {
      const { release, source, objects } = await declared(tips)
      const overrides = listAt(release, ['spec', 'postRenderers']).flatMap((it) =>
        listAt(it, ['kustomize', 'images']),
      )
      refuseImageOverride(overrides, 'spec.postRenderers', wanted)
      const { files, folder } = await openFolder(task, tips, build)
      const listed = source.valuesFrom.length > 0 ? await task.shared(SharedReads).releasesBeside(ref) : []
      const neighbours = [...objects, ...(listed ?? [])].filter(
        ({ kind, metadata }) =>
          kind === ref.kind && metadata.namespace === ref.namespace && metadata.name !== ref.name,
      )
      const stored = valuesOfRelease(files, folder, {
        release,
        neighbours,
        sharingOf: (file) => sharingOf(files, file),
      })
      return [
        valuesEdits([...(await chartDefaults(task, await tips.pin(source))), ...stored], wanted, running),
      ]
    },
  }
}

async function chartDefaults({ renderer }: Task, source: HelmReleaseSource): Promise<Values<Checkout>[]> {
  const { tree, path, chartValues } = await openChart(renderer.tools, source)
  const names =
    chartValues.length > 0 ? chartValues.map((it) => tree.nameOf(it)) : [join(path, 'values.yaml')]
  return names.map((name) => ({ role: 'chart', data: new Files(tree.root).documents(name)[0]?.data }))
}

/** An entry that only renames an image leaves its version to Git. */
function refuseImageOverride(entries: unknown[], field: string, { name }: ImageOverride): void {
  for (const entry of entries) {
    const version = textAt(entry, ['digest']) ?? textAt(entry, ['newTag'])
    if (version && ['name', 'newName'].some((key) => sameName(textAt(entry, [key]) ?? '', name)))
      throw new Outranked(
        `its ${field} holds ${name} at ${version}, which would outrank a commit. Remove that first.`,
      )
  }
}

/** A release records its chart's version, and no commit. */
async function applierHasCommit(
  task: Task,
  applier: Ref,
  git: GitRevision,
  commits: readonly Expectation[],
): Promise<Check[]> {
  const expected = expectationFor(commits, git.url, git.revision)
  if (!expected) return []
  const object = await task.cluster.get<FluxObject>(applier)
  const observed =
    commitIn(object?.status?.lastAttemptedRevision) ??
    (object && (await commitBehindArtifact(task, object))) ??
    ''
  const match = await matchRevision(task, expected.repository, expected.commit, observed)
  return [revisionCheck(match, { label: describe(task.target), where: describe(applier), arrival: 'over' })]
}

/** A generated artifact goes by its digest. It stands for its source's commit once each link has taken the one before. */
async function commitBehindArtifact(task: Task, kustomization: FluxObject): Promise<string | undefined> {
  const chain = await readChain(task, kustomization)
  const [source, artifact] = [chain[0]?.object, chain.at(-1)?.object]
  const isCurrent =
    artifact?.status?.artifact?.revision === kustomization.status?.lastAttemptedRevision &&
    chain.every(({ object, inputs }) =>
      holdsItsInputs(
        object,
        inputs.map((it) => it.object),
      ),
    )
  return isCurrent ? commitIn(source?.status?.artifact?.revision) : undefined
}
