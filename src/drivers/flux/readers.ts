import { posix } from 'node:path'
import { ifRefused } from '../../base/errors.js'
import { tolerate } from '../../clients/http/api-error.js'
import { capabilitiesOf } from '../../clients/kube/capabilities.js'
import { readByBuild, readByChart } from '../../edit/build.js'
import { Files } from '../../edit/files.js'
import { listAt, textAt } from '../../edit/yaml-nodes.js'
import { HELM_RELEASE, isKind } from '../../model/kinds.js'
import { identityOf, refOf, type KubeObject } from '../../model/objects.js'
import { GeneratedTree } from '../../render/flux/generated-artifact.js'
import type { BranchView, Reader } from '../../target/git-sources.js'
import type { Task } from '../../target/task.js'
import { chartTemplateOf, type FluxObject } from './objects.js'
import { filesOf, fluxSourceOf, sourceObjectOf, type Lookup } from './source.js'

/** A HelmRelease reads only its chart. Its manifest and its values are read by the Kustomization that applies it. */
export async function readersOf(task: Task, object: KubeObject, view: BranchView): Promise<Reader[]> {
  const ref = identityOf(refOf(object))
  const isRelease = isKind(ref, HELM_RELEASE)
  const { spec } = object as Partial<FluxObject>
  const from = spec && (spec.sourceRef ?? spec.chartRef ?? chartTemplateOf(object as FluxObject)?.sourceRef)
  if (!from || !['GitRepository', 'HelmChart', 'ExternalArtifact'].includes(from.kind ?? '')) return []
  const lookup = lenient(view)
  const artifact = await filesOf(object, lookup).catch(ifRefused(undefined))
  if (artifact?.from !== 'git' || !(await view.isFollowedBy(artifact))) return []

  const generated =
    artifact.copies &&
    (await task.renderer.tools.artifact({ ...artifact, ...view.at }).catch(ifRefused(undefined)))
  const tree = generated instanceof GeneratedTree ? generated : undefined
  const files = tree ? new Files(tree.root) : view.files
  const scope = isRelease ? artifact.path : (textAt(spec, ['path']) ?? '')
  const folder = files.locate(scope)
  if (!folder) return []
  const { valuesFiles = [] } = (await sourceObjectOf(object, lookup)).template ?? {}
  const read = isRelease
    ? [readByChart(files, folder), new Set(valuesFiles.map((it) => files.locate(it)))]
    : ['.', ...listAt(spec, ['components'])].map((it) => readByBuild(files, posix.join(folder, String(it))))
  const capabilities = (): ReturnType<typeof capabilitiesOf> => capabilitiesOf(task.cluster)
  const render: Reader['render'] = async (tips) =>
    tips.render(await fluxSourceOf(object, lookup), (at) =>
      task.renderer.render(at, () => capabilities().catch(tolerate(403))),
    )
  const isRead = (file: string): boolean => read.some((it) => it.has(file))
  if (!tree) return [{ ref, scope, folders: [folder], reads: isRead, render }]
  const origins = new Set(
    [...tree.origins].flatMap(([file, origin]) => (isRelease || isRead(file) ? origin : [])),
  )
  return [{ ref, scope, folders: [tree.originOf(folder)], reads: (file) => origins.has(file), render }]
}

/** Settings that are out of reach are the same before and after a commit, so empty ones serve to compare. */
function lenient(view: BranchView): Lookup {
  return async (ref) => {
    const found = await view.lookup(ref)
    const url = textAt(found, ['spec', 'url'])
    if (found && url) return { ...found, spec: { ...(found.spec as object), url: view.urlOf(url) } }
    const empty = { apiVersion: 'v1', kind: ref.kind, metadata: ref, data: {} }
    return found ?? (ref.group === '' ? empty : undefined)
  }
}
