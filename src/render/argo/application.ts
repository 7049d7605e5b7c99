import { mergeWith } from 'es-toolkit/object'
import { join } from 'node:path'
import { patched } from '../../base/merge-patch.js'
import type { KubeObject } from '../../model/objects.js'
import {
  gitRevisionOf,
  type ApplicationSource,
  type ArgoSource,
  type Capabilities,
} from '../../model/source.js'
import { Unrenderable } from '../errors.js'
import { isChart, labelOf } from '../helm.js'
import { kustomizationIn } from '../kustomization-paths.js'
import { isFile } from '../tree.js'
import type { RenderTools } from '../tools.js'
import { readDirectory } from './directory.js'
import { renderHelm } from './helm.js'
import { renderKustomize } from './kustomize.js'
import type { OpenPart } from './part.js'

export async function renderApplication(
  tools: RenderTools,
  source: ApplicationSource,
  capabilities: () => Promise<Capabilities | undefined>,
): Promise<KubeObject[]> {
  const render = async (given: ArgoSource): Promise<KubeObject[]> => {
    const part = await openPart(tools, source, given)
    switch (toolOf(part)) {
      case 'plugin':
        throw new Unrenderable(`${part.label} needs a plugin, which only Argo CD runs. Set "argocd-server".`)
      case 'helm':
        return renderHelm(tools, source, part, await capabilities())
      case 'kustomize':
        return renderKustomize(tools.programs(), source, part, capabilities)
      case 'directory':
        return readDirectory(part)
    }
  }
  return (await Promise.all(source.parts.filter(isRendered).map(render))).flat()
}

/** False for a source that only lends its files to the others. */
export const isRendered = ({ ref, path, chart }: ArgoSource): boolean =>
  !ref || Boolean(path) || Boolean(chart)

/** Fetches one source of an Application, and reads the overrides that its folder holds. */
export async function openPart(
  tools: RenderTools,
  app: ApplicationSource,
  given: ArgoSource,
): Promise<OpenPart> {
  const git = gitRevisionOf(given)
  const { repoURL: url, targetRevision = '' } = given
  const chart = { from: 'repository', url, name: given.chart ?? '', version: targetRevision || '*' } as const
  const tree = await (git ? tools.checkout(git) : tools.chart(chart))
  const folder = git ? tree.folder(given.path ?? '') : tree.root
  const revision = git ? await tools.commitOf(git) : targetRevision

  const overrides = ['.argocd-source.yaml', `.argocd-source-${app.name}.yaml`]
    .map((name) => tree.locate(join(folder, name)))
    .flatMap((file) => (isFile(file) ? tree.documents(file) : []))
  return {
    options: overrides.reduce(overridden, given),
    tree,
    folder,
    fill: fillerFor(app, given, revision),
    label: git ? tree.nameOf(folder) : labelOf(chart),
  }
}

/** Argo CD decodes the patched source over the old one, so a null removes nothing outside of `valuesObject`. */
function overridden(source: ArgoSource, patch: unknown): ArgoSource {
  return mergeWith(structuredClone(source), patched(source, patch) as ArgoSource, (_, value: unknown, key) =>
    Array.isArray(value) || key === 'valuesObject' ? value : undefined,
  )
}

/** https://argo-cd.readthedocs.io/en/stable/user-guide/build-environment/ */
export function fillerFor(app: ApplicationSource, given: ArgoSource, revision: string): OpenPart['fill'] {
  const declared = app.declared?.find(
    ({ repoURL, path, chart }) => repoURL === given.repoURL && path === given.path && chart === given.chart,
  )
  const variables = new Map(
    Object.entries({
      NAME: app.name,
      NAMESPACE: app.namespace,
      PROJECT_NAME: app.project,
      REVISION: revision,
      REVISION_SHORT: revision.slice(0, 7),
      REVISION_SHORT_8: revision.slice(0, 8),
      SOURCE_REPO_URL: given.repoURL,
      SOURCE_PATH: given.path ?? '',
      SOURCE_TARGET_REVISION: (declared ?? given).targetRevision ?? '',
    }).map(([name, value]) => [`ARGOCD_APP_${name}`, value]),
  )
  return (text) =>
    text.replace(
      /\$(?:(\$)|\{(\w+)\}|(\w+))/g,
      (_, dollar?: string, braced?: string, bare?: string) =>
        dollar ?? variables.get(braced ?? bare ?? '') ?? '',
    )
}

export function toolOf({ options, folder }: OpenPart): 'plugin' | 'helm' | 'kustomize' | 'directory' {
  const named = (['plugin', 'kustomize', 'helm', 'directory'] as const).find((tool) => options[tool])
  return named ?? (kustomizationIn(folder) ? 'kustomize' : isChart(folder) ? 'helm' : 'directory')
}
