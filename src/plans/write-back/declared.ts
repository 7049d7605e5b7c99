import { posix } from 'node:path'
import { intersection, uniq } from 'es-toolkit/array'
import { attempt } from 'es-toolkit/util'
import { ifRefused } from '../../base/errors.js'
import { isKustomization, readByBuild, readByChart, spotsOfBuild } from '../../edit/build.js'
import type { Tips } from '../../edit/tips.js'
import { textAt } from '../../edit/yaml-nodes.js'
import {
  APPLICATION,
  APPLICATION_SET,
  FLUX_SOURCES,
  HELM_RELEASE,
  isKind,
  KUSTOMIZATION,
} from '../../model/kinds.js'
import { kindOf, type KubeObject } from '../../model/objects.js'
import { valueAt } from '../../model/paths.js'
import type { ApplicationSource, ArgoHelm, GitRevision } from '../../model/source.js'
import { objectsIn } from '../../render/output.js'
import type { Renderer } from '../../render/renderer.js'
import type { Reader } from '../../target/git-sources.js'
import type { Files } from '../../edit/files.js'

/** A controller's object as the repository has it. No cluster that the step sees need have it. */
export interface Declaration {
  object: KubeObject
  /** Its manifest, or what builds that. */
  file: string
}

/** A kustomization or a chart, which anybody may be deploying as it is. */
export type Folder = Pick<Reader, 'reads' | 'render'> & { folder: string; file: string }

const GIT_REPOSITORY = { group: FLUX_SOURCES, kind: 'GitRepository' }
const KINDS = [APPLICATION, APPLICATION_SET, KUSTOMIZATION, HELM_RELEASE, GIT_REPOSITORY]
/** A release matters only with a chart in Git, and then it names a GitRepository. */
const NAMES_KIND = /kind["']?\s*:\s*["']?(Application(Set)?|GitRepository)\b/
const RESHAPING = ['namePrefix', 'nameSuffix', 'namespace', 'replacements', 'transformers']

/** What one commit of a repository says about who deploys from it. */
export class Declarations {
  /** Without components, which nothing builds alone. */
  readonly kustomizations: Folder[]
  readonly #declaring: string[]

  /** `branch` names the commit that `files` are of. */
  constructor(
    private readonly renderer: Renderer,
    private readonly files: Files,
    private readonly branch: GitRevision,
    private readonly tips: Tips,
  ) {
    const all = uniq(files.matching('**/{*.yaml,*.yml,*.json,Kustomization}'))
    this.#declaring = all.filter((file) => files.mentions(file, NAMES_KIND))
    this.kustomizations = all
      .filter((file) => isKustomization(file) && this.#isBuilt(file))
      .map((file) => this.#folder(file, readByBuild))
  }

  /** Once for each outermost kustomization that takes a manifest in, since each may be another cluster's. */
  async inManifests(): Promise<Declaration[]> {
    const { files, kustomizations } = this
    const manifests = this.#declaring.filter((file) => !this.#chartOf(file))
    const including = kustomizations.filter((it) => manifests.some(it.reads))
    const outermost = including.filter(
      (it) => !including.some((other) => other !== it && other.reads(it.file)),
    )
    const asWritten = (file: string): KubeObject[] =>
      attempt(() => objectsIn(files.text(file), file))[1] ?? []
    const built = outermost.map(async (it) => {
      const objects = this.#reshapes(it.folder) ? await this.#rendered(it) : undefined
      return declarations(it.file, objects ?? manifests.filter(it.reads).flatMap(asWritten))
    })
    const loose = manifests.filter((file) => !including.some(({ reads }) => reads(file)))
    return [
      ...loose.flatMap((file) => declarations(file, asWritten(file))),
      ...(await Promise.all(built)).flat(),
    ]
  }

  /** As each of the `readers` renders a chart of Applications, or with the chart's own values if none does. */
  async inCharts(readers: readonly Pick<Reader, 'reads' | 'render'>[]): Promise<Declaration[]> {
    const charts = uniq(this.#declaring.flatMap((file) => this.#chartOf(file) ?? []))
    const rendering = charts.flatMap((file) => {
      const parents = readers.filter(({ reads }) => reads(file))
      return (parents.length > 0 ? parents : [this.#folder(file, readByChart)]).map(async (parent) =>
        declarations(file, (await this.#rendered(parent)) ?? []),
      )
    })
    return (await Promise.all(rendering)).flat()
  }

  /** The files beside a chart's values.yaml that set some of the same keys. Whoever uses one reads the chart too. */
  valuesFilesIn(folder: string): Folder[] {
    const { files } = this
    const [chart, defaults] = ['Chart.yaml', 'values.yaml'].map((name) => files.locate(folder, name))
    if (!chart || !defaults) return []
    const keysOf = (file: string): string[] => Object.keys(files.documents(file)[0]?.data ?? {})
    return files
      .matching('*.{yaml,yml}', folder)
      .filter(
        (file) =>
          ![chart, defaults].includes(file) && intersection(keysOf(file), keysOf(defaults)).length > 0,
      )
      .map((file) => ({ ...this.#folder(chart, readByChart, { valueFiles: [`/${file}`] }), file }))
  }

  /** A Flux Kustomization is often saved under the same name. */
  #isBuilt(file: string): boolean {
    const data = this.files.documents(file)[0]?.data
    return (
      textAt(data, ['kind']) !== 'Component' && !textAt(data, ['apiVersion'])?.startsWith(KUSTOMIZATION.group)
    )
  }

  /** The Chart.yaml of a template. */
  #chartOf(file: string): string | undefined {
    const [, folder] = /^(|.*\/)templates\//.exec(file) ?? []
    return folder === undefined ? undefined : this.files.locate(folder, 'Chart.yaml')
  }

  /** Whether building it can give other controllers' objects than its manifests have. */
  #reshapes(folder: string): boolean {
    return spotsOfBuild(this.files, folder).some(({ data, place, isPatch, target }) =>
      isPatch
        ? KINDS.some(({ kind }) => kind === (textAt(target ?? data, ['kind']) ?? kind))
        : isKustomization(place.file) && RESHAPING.some((key) => valueAt(data, [key])),
    )
  }

  #folder(file: string, readBy: typeof readByBuild, helm?: ArgoHelm): Folder {
    const folder = posix.dirname(file)
    const source: ApplicationSource = {
      kind: 'Application',
      name: 'release',
      project: 'default',
      namespace: 'default',
      parts: [{ repoURL: this.branch.url, targetRevision: this.branch.revision, path: folder, helm }],
      buildOptions: '--load-restrictor LoadRestrictionsNone',
    }
    return {
      folder,
      file,
      reads: (it) => readBy(this.files, folder).has(it),
      render: (tips) => tips.render(source, (at) => this.renderer.render(at)),
    }
  }

  #rendered({ render }: Pick<Reader, 'render'>): Promise<KubeObject[] | undefined> {
    return render(this.tips).catch(ifRefused(undefined))
  }
}

function declarations(file: string, objects: readonly KubeObject[]): Declaration[] {
  return objects
    .filter((it) => KINDS.some((kind) => isKind(kindOf(it), kind)))
    .map((object) => ({ object, file }))
}
