import { Refusal } from '../../base/errors.js'
import { tolerate } from '../../clients/http/api-error.js'
import { capabilitiesOf } from '../../clients/kube/capabilities.js'
import { valuesOfRelease } from '../../edit/helm-release.js'
import { Outranked, valuesEdits } from '../../edit/helm-values.js'
import { filesOf, kustomizationIn, kustomizeEdits } from '../../edit/kustomize.js'
import { manifestEdits } from '../../edit/manifests.js'
import type { Checkout, Tips } from '../../edit/tips.js'
import { listAt, textAt } from '../../edit/yaml-nodes.js'
import { sameName } from '../../model/images.js'
import type { ImageOverride } from '../../model/inputs.js'
import { HELM_RELEASE, isKind, KUSTOMIZATION } from '../../model/kinds.js'
import { fluxApplierOf } from '../../model/marks/flux.js'
import { describe, keyOf, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import type { Expectation } from '../../model/revisions.js'
import type { GitRevision, KustomizationSource } from '../../model/source.js'
import type { GitSources, Part } from '../../target/git-sources.js'
import type { Task } from '../../target/task.js'
import type { Check } from '../../verdict/check.js'
import { expectationFor, matchRevision, revisionCheck } from '../../verdict/revision.js'
import { readChain } from './chain.js'
import type { FluxObject } from './objects.js'
import { commitIn } from './revisions.js'
import { sourceOfHelmRelease, sourceOfKustomization, type Lookup } from './source.js'
import { WatchedObject } from './watched-object.js'

/** A Kustomization that reads Git. */
interface Build {
  source: KustomizationSource
  git: GitRevision
}

export async function gitSourcesOf(task: Task, ref: Ref): Promise<GitSources> {
  const isRelease = isKind(ref, HELM_RELEASE)
  if (!isRelease && !isKind(ref, KUSTOMIZATION))
    throw new Refusal('it deploys no image. Target the Kustomization or HelmRelease that uses it.')
  const object = await readActive(task, ref)
  const applier = isRelease ? fluxApplierOf(object, KUSTOMIZATION) : ref
  if (!applier)
    throw new Refusal('no Kustomization applies it, so nothing tells where in Git its manifest is.')
  const kustomization = isRelease ? await readActive(task, applier) : object
  const source = await sourceOfKustomization(kustomization, (it) => task.cluster.get(it))
  if (source.artifact.from !== 'git')
    throw new Refusal(`it comes from ${source.artifact.url}, which is not a Git repository.`)
  const build = { source, git: source.artifact }
  return {
    ref,
    scope: source.path,
    homes: [build.git],
    parts: [isRelease ? releasePart(task, build, object) : kustomizationPart(task, build)],
    hasCommit: isRelease
      ? (later) => applierHasCommit(later.beside(ref, task.cluster), applier, build.git, later.goal.commits)
      : undefined,
  }
}

/** A commit for one that is suspended would lie in wait until it is resumed. */
async function readActive(task: Task, ref: Ref): Promise<FluxObject> {
  const watched = await WatchedObject.open(task, ref)
  for (const it of [watched, ...(await readChain(task, watched.object))])
    if (it.feed.current) it.requireActive()
  return watched.object
}

async function openFolder(tips: Tips, { git, source }: Build): Promise<{ files: Checkout; folder: string }> {
  const files = await tips.checkout(git)
  return { files, folder: files.locate(source.path) ?? '.' }
}

function kustomizationPart({ renderer }: Task, build: Build): Part {
  return {
    render: async (tips) => renderer.render(await tips.pin(build.source)),

    async edits(tips, wanted) {
      refuseImageOverride(listAt(build.source.object, ['spec', 'images']), 'spec.images', wanted)
      const { files, folder } = await openFolder(tips, build)
      const own = kustomizationIn(files, folder)
      const edits = own
        ? kustomizeEdits(files, own, wanted)
        : manifestEdits(files, filesOf(files, folder), wanted)
      return edits.map((edit) => ({ files, edit }))
    },
  }
}

function releasePart({ renderer, cluster }: Task, build: Build, live: KubeObject): Part {
  /** The release and its settings, as the Kustomization would apply them. */
  const declared = async (tips: Tips): Promise<{ release: KubeObject; lookup: Lookup }> => {
    const objects = await renderer.render(await tips.pin(build.source))
    const find = (ref: Ref): KubeObject | undefined => objects.find((it) => keyOf(refOf(it)) === keyOf(ref))
    const release = find(refOf(live))
    if (!release) throw new Refusal(`${build.source.path} of ${build.git.url} no longer holds it.`)
    return {
      release: { ...release, status: live.status },
      lookup: async (ref) => (ref.kind === 'ConfigMap' ? find(ref) : undefined) ?? cluster.get(ref),
    }
  }
  return {
    async render(tips) {
      const { release, lookup } = await declared(tips)
      const source = await tips.pin(await sourceOfHelmRelease(release, lookup))
      return renderer.render(source, () => capabilitiesOf(cluster).catch(tolerate(403)))
    },

    async edits(tips, wanted, running) {
      const { release } = await declared(tips)
      const overrides = listAt(release, ['spec', 'postRenderers']).flatMap((it) =>
        listAt(it, ['kustomize', 'images']),
      )
      refuseImageOverride(overrides, 'spec.postRenderers', wanted)
      const { files, folder } = await openFolder(tips, build)
      return valuesEdits(valuesOfRelease(files, folder, release), wanted, running)
    },
  }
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
  const { status } = (await task.cluster.get<FluxObject>(applier)) ?? {}
  const observed = commitIn(status?.lastAttemptedRevision) ?? ''
  const match = await matchRevision(task, expected.repository, expected.commit, observed)
  return [revisionCheck(match, { label: describe(task.target), where: describe(applier), arrival: 'over' })]
}
