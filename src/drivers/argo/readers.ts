import { posix } from 'node:path'
import { compact } from 'es-toolkit/array'
import picomatch from 'picomatch'
import { Refusal } from '../../base/errors.js'
import { tolerate } from '../../clients/http/api-error.js'
import { capabilitiesOf } from '../../clients/kube/capabilities.js'
import { readByBuild, readByChart } from '../../edit/build.js'
import { isUnder } from '../../edit/files.js'
import { APPLICATION, APPLICATION_SET, isKind } from '../../model/kinds.js'
import { identityOf, kindOf, refOf, type KubeObject } from '../../model/objects.js'
import { gitRevisionOf, type ApplicationSource, type ArgoSource } from '../../model/source.js'
import { fillerFor, openPart, toolOf } from '../../render/argo/application.js'
import { manifestFilesOf } from '../../render/argo/directory.js'
import type { OpenPart } from '../../render/argo/part.js'
import { BrokenSource, Unrenderable } from '../../render/errors.js'
import type { BranchView, Reader } from '../../target/git-sources.js'
import type { Task } from '../../target/task.js'
import type { ApplicationSet } from './application-set.js'
import type { Application } from './application.js'
import { generate } from './diff/generators.js'
import { alone, scopeOf, sourceOfApplication } from './source.js'
import { argoOf } from './watched-app.js'

type Reads = (file: string) => boolean

export async function readersOf(task: Task, object: KubeObject, view: BranchView): Promise<Reader[]> {
  if (!isKind(kindOf(object), APPLICATION_SET))
    return compact([await readerOf(task, object as Application, view)])
  const set = object as ApplicationSet
  try {
    const apps = await generate(set, {
      tools: task.renderer.tools,
      clusters: () => argoOf(task).clusters(set),
      async checkout(git) {
        if (!(await view.isFollowedBy(git))) throw new Unrenderable('it generates from another branch')
        return task.renderer.tools.checkout(view.at)
      },
    })
    return compact(await Promise.all(apps.map((app) => readerOf(task, app as Application, view))))
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    // The paths of its template that have no placeholder are read by all of its Applications.
    const template = { ...set, ...set.spec?.template, kind: APPLICATION.kind, metadata: set.metadata }
    const common = await readerOf(task, template as Application, view)
    const why = new Unrenderable(`only Argo CD can tell which Applications it has (${error.message})`)
    return common ? [{ ...common, ref: identityOf(refOf(set)), render: () => Promise.reject(why) }] : []
  }
}

async function readerOf(task: Task, app: Application, view: BranchView): Promise<Reader | undefined> {
  // A manifest in the repository may be a mere patch.
  if (!app.spec?.destination) return undefined
  const declared = sourceOfApplication(app)
  const parts = declared.parts
    .filter((it) => it?.repoURL)
    .map((it) => ({ ...it, repoURL: view.urlOf(it.repoURL) }))
  const source = { ...declared, parts }
  const reading = compact(await Promise.all(parts.map((part) => readingOf(task, source, part, view))))
  if (reading.length === 0) return undefined
  return {
    ref: identityOf(refOf(app)),
    scope: scopeOf(declared),
    folders: reading.flatMap(({ folder }) => folder ?? []),
    reads: (file) => reading.some(({ tests }) => tests.some((reads) => reads(file))),
    async render(tips) {
      const { buildOptions } = await argoOf(task).settings(app)
      const capabilities = (): ReturnType<typeof capabilitiesOf> => capabilitiesOf(task.cluster)
      const render = (at: ApplicationSource): Promise<KubeObject[]> =>
        task.renderer.render(at, () => capabilities().catch(tolerate(403)))
      const rendering = reading.map(({ part }) =>
        tips.render({ ...alone(source, part), buildOptions }, render),
      )
      return (await Promise.all(rendering)).flat()
    },
  }
}

/** Undefined if the part reads nothing of the branch. It fetches no other repository, and no chart. */
async function readingOf(
  task: Task,
  source: ApplicationSource,
  part: ArgoSource,
  view: BranchView,
): Promise<{ part: ArgoSource; folder?: string; tests: Reads[] } | undefined> {
  const isHere = async (it: ArgoSource | undefined): Promise<boolean> => {
    const git = it && gitRevisionOf(it)
    return git !== undefined && view.isFollowedBy(git)
  }
  if (part.ref && !part.path && !part.chart) return undefined
  const open = (await isHere(part)) ? await openHere(task, source, part, view) : undefined
  const folder = open && view.files.locate(open.tree.nameOf(open.folder))
  const tests = open && folder ? [readInFolder(view, folder, open)] : []

  const { valueFiles = [], fileParameters = [] } = (open?.options ?? part).helm ?? {}
  const fill = fillerFor(source, part, view.at.revision)
  for (const entry of [...valueFiles, ...fileParameters.map(({ path }) => path)]) {
    const lender = source.parts.find(({ ref }) => ref && entry.startsWith(`$${ref}/`))
    if (lender ? !(await isHere(lender)) : !folder) continue
    const path = posix.join(
      lender || entry.startsWith('/') ? '.' : (folder ?? ''),
      fill(lender ? entry.replace(/^[^/]*/, '') : entry),
    )
    const [real, isMatch] = [view.files.locate(path), picomatch(path, { dot: true, nobrace: true })]
    tests.push((file) => file === real || isMatch(file))
  }
  return tests.length > 0 ? { part, folder, tests } : undefined
}

/** Undefined if the branch does not have its folder. */
function openHere(
  { renderer }: Task,
  source: ApplicationSource,
  part: ArgoSource,
  { at }: BranchView,
): Promise<OpenPart | undefined> {
  return openPart(renderer.tools, source, { ...part, targetRevision: at.revision }).catch(
    (error: unknown) => {
      if (!(error instanceof BrokenSource)) throw error
      return undefined
    },
  )
}

function readInFolder({ files }: BranchView, folder: string, part: OpenPart): Reads {
  const tool = toolOf(part)
  if (tool === 'helm') return (file) => readByChart(files, folder).has(file)
  const components = (part.options.kustomize?.components ?? []).map((it) => posix.join(folder, it))
  const isBuilt: Reads = (file) => [folder, ...components].some((it) => readByBuild(files, it).has(file))
  if (tool === 'kustomize') return isBuilt
  if (tool === 'plugin') return (file) => isUnder(folder, file) || isBuilt(file)
  const manifests = new Set(manifestFilesOf(part).map((file) => files.locate(folder, file)))
  const hasJsonnet = [...manifests].some((file) => file?.endsWith('.jsonnet'))
  return (file) => manifests.has(file) || (hasJsonnet && isUnder(folder, file))
}
