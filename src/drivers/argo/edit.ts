import { join } from 'node:path'
import { set } from 'es-toolkit/compat'
import { Refusal } from '../../base/errors.js'
import { tolerate } from '../../clients/http/api-error.js'
import { capabilitiesOf } from '../../clients/kube/capabilities.js'
import { documentsOf, kustomizationIn, type Spot } from '../../edit/build.js'
import { Files } from '../../edit/files.js'
import { Outranked, valuesEdits, type Values } from '../../edit/helm-values.js'
import { kustomizeEdits } from '../../edit/kustomize.js'
import { manifestEdits } from '../../edit/manifests.js'
import { Tips, type Checkout } from '../../edit/tips.js'
import { parseText } from '../../edit/yaml-nodes.js'
import { sameName } from '../../model/images.js'
import type { ImageOverride } from '../../model/inputs.js'
import { identityOf, refOf } from '../../model/objects.js'
import { valueAt } from '../../model/paths.js'
import { gitRevisionOf, type ApplicationSource, type ArgoSource } from '../../model/source.js'
import { openPart, toolOf } from '../../render/argo/application.js'
import { manifestFilesOf } from '../../render/argo/directory.js'
import { valueFilesOf } from '../../render/argo/helm.js'
import type { OpenPart } from '../../render/argo/part.js'
import {
  imagesAt,
  type EditRequest,
  type GitSources,
  type LocatedEdit,
  type Part,
} from '../../target/git-sources.js'
import type { Task } from '../../target/task.js'
import type { Application } from './application.js'
import { refuseIfHeld } from './holds.js'
import { hasEnded, revisionsOfState } from './operation-memory.js'
import { alone, scopeOf, sourceOfApplication } from './source.js'
import { argoOf, WatchedApp, watchObject } from './watched-app.js'

export async function gitSourcesOf(task: Task, app: Application): Promise<GitSources> {
  const ref = identityOf(refOf(app))
  const source = sourceOfApplication(app, (await argoOf(task).settings(app)).buildOptions)

  return {
    ref,
    scope: scopeOf(source),
    homes: source.parts.flatMap((part) => gitRevisionOf(part) ?? []),
    parts: source.parts.map((part) => partOf(task, app, alone(source, part))),
    objects: [{ task, object: app }],
    namespace: source.namespace,
    refuseIfHeld: (occasion) => refuseIfHeld(task, occasion),
    abandon: (later, commits) => abandon(later.beside(ref, task.cluster), commits),
  }
}

export function declaredImagesOf(task: Task, app: Application): Promise<string[] | undefined> {
  return gitSourcesOf(task, app)
    .then(async (sources) => (await imagesAt(sources, new Tips(task.renderer.tools.git))).flat())
    .catch(() => undefined)
}

function partOf(task: Task, app: Application, source: ApplicationSource): Part {
  const cluster = task.clusterFor(app.spec.destination)
  return {
    render: (tips) =>
      tips.render(source, (at) =>
        task.renderer.render(at, async () =>
          cluster ? capabilitiesOf(cluster).catch(tolerate(403)) : undefined,
        ),
      ),

    async edits(request) {
      const { tips, wanted, running } = request
      const at = await tips.pin(source)
      const [given, pinnedPart] = [source.parts[0], at.parts[0]] as [ArgoSource, ArgoSource]
      const part = await openPart(task.renderer.tools, at, pinnedPart)
      const git = gitRevisionOf(given)
      const files = git && (await tips.checkout(git))
      if (toolOf(part) === 'helm' || !files) {
        const stored = await storedValues(task, request, { source, at, part, files })
        return [valuesEdits([...stored, ...overridingValues(given, part.options)], wanted, running)]
      }
      refuseImageOverride(given, part.options, wanted)
      return folderEdits(files, part, request)
    },
  }
}

function folderEdits(
  files: Checkout,
  part: OpenPart,
  { wanted, running, sharingOf }: EditRequest,
): LocatedEdit[][] {
  const folder = files.locate(part.tree.nameOf(part.folder))
  // A checkout has an empty folder in the place of a submodule.
  if (!folder || files.entriesOf(folder).length === 0)
    throw new Refusal(`${part.label} is in a submodule, which no commit to this repository changes.`)
  const kustomization = toolOf(part) === 'kustomize' && kustomizationIn(files, folder)
  const manifests = (): Spot[] =>
    manifestFilesOf(part)
      .flatMap((file) => files.locate(folder, file) ?? [])
      .flatMap((file) => documentsOf(files, file))
  const ways = kustomization
    ? kustomizeEdits(files, kustomization, { wanted, running, sharingOf: (file) => sharingOf(files, file) })
    : [manifestEdits(manifests(), wanted, running)]
  return ways.map((edits) => edits.map((edit) => ({ files, edit })))
}

function refuseImageOverride(given: ArgoSource, options: ArgoSource, { name }: ImageOverride): void {
  const entry = options.kustomize?.images?.find((it) => it.split('=').some((side) => sameName(side, name)))
  if (!entry) return
  const where = given.kustomize?.images?.includes(entry) ? 'kustomize.images' : '.argocd-source file'
  throw new Outranked(
    `its ${where} has the override "${entry}", which would outrank a commit. Remove that first${where === 'kustomize.images' ? ', as a sync with "unset" does' : ''}.`,
  )
}

interface Chart {
  source: ApplicationSource
  /** The same at commits. */
  at: ApplicationSource
  part: OpenPart
  /** Absent for a published chart. */
  files: Checkout | undefined
}

/** The chart's own values and the values files, with the winner last. */
async function storedValues(
  { renderer }: Task,
  { tips, sharingOf }: EditRequest,
  { source, at, part, files }: Chart,
): Promise<Values<Checkout>[]> {
  const defaults = join(part.folder, 'values.yaml')
  const entries = [{ home: files, tree: part.tree, path: defaults }]
  const { helm } = part.options
  for (const entry of helm?.valueFiles ?? []) {
    const lender = source.parts.find(({ ref }) => ref && entry.startsWith(`$${ref}/`))
    const git = lender && gitRevisionOf(lender)
    const home = git ? await tips.checkout(git) : files
    const tree = git
      ? await renderer.tools.checkout({ ...git, revision: (await tips.of(git)).commit })
      : part.tree
    const options = { ...part.options, helm: { ...helm, valueFiles: [entry] } }
    for (const path of await valueFilesOf(renderer.tools, at, { ...part, options }, true))
      entries.push({ home, tree, path })
  }

  const layers = entries.flatMap(({ home, tree, path }) => {
    const rendered = new Files(tree.root)
    const file = rendered.nameOf(path)
    if (!file) return []
    // What is rendered has the files of submodules, and the branch does not.
    const own = rendered.locate(file) && !home?.locate(file) ? undefined : home
    return { home: own, file, data: (own ?? rendered).documents(file)[0]?.data }
  })
  const hasBranch = layers.some(({ home }) => home?.branch)
  return layers.map(({ home, file, data }) => {
    // SOPS signs a file's values, so an edit would make it unreadable.
    if (!home || (!home.branch && hasBranch) || valueAt(data, ['sops', 'mac'])) return { role: 'chart', data }
    return { role: 'file', sharing: sharingOf(home, file), data, files: home, place: { file, path: [] } }
  })
}

function overridingValues(given: ArgoSource, { helm = {} }: ArgoSource): Values<Checkout>[] {
  const inline = {
    role: 'override',
    data: helm.valuesObject ?? parseText(helm.values ?? '', 'helm.values')[0]?.data,
    name: `its helm.${helm.valuesObject ? 'valuesObject' : 'values'}`,
    remedy: 'Move that to a values file.',
  } as const
  const parameters = (helm.parameters ?? []).map(({ name, value = '' }): Values<Checkout> => {
    const isInSpec = given.helm?.parameters?.some((it) => it.name === name)
    return {
      role: 'override',
      data: set({}, name, value),
      name: `${isInSpec ? 'its' : "its .argocd-source file's"} Helm parameter "${name}"`,
      remedy: 'Remove that first.',
    }
  })
  return [inline, ...parameters]
}

/** A sync that waits for a broken wave to be healthy never ends, and no other starts beside it. */
async function abandon(task: Task, commits: readonly string[]): Promise<void> {
  const feed = await watchObject(task)
  await feed.reread()
  const state = feed.current?.status?.operationState
  if (!state || hasEnded(state) || !revisionsOfState(state).some((it) => commits.includes(it))) return
  task.log('terminating the sync of the commit that was reverted')
  await new WatchedApp(task, feed).terminate().catch(tolerate(403))
}
