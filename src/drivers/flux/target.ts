import { uniq } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { tolerate } from '../../clients/http/api-error.js'
import { capabilitiesOf } from '../../clients/kube/capabilities.js'
import { clusterReader } from '../../health/cluster-reader.js'
import { imagesOf } from '../../model/images.js'
import { HELM_RELEASE, isKind, KUSTOMIZATION } from '../../model/kinds.js'
import { fluxApplierOf } from '../../model/marks/flux.js'
import { refOf, type KubeObject } from '../../model/objects.js'
import type { ControllerTarget } from '../../target/target.js'
import type { Reach, Task } from '../../target/task.js'
import { addressIn, childEdges, supplierEdges } from '../../target/walk.js'
import { fateUnder } from './fate.js'
import { inventoryOf, placementOf } from './inventory.js'
import type { FluxObject } from './objects.js'
import { fluxSourceOf, inputsOfArtifact, sourceObjectOf } from './source.js'

export function fluxTarget(task: Task, read: KubeObject): ControllerTarget {
  const object = read as FluxObject
  const placement = placementOf(task, object)
  const resources = inventoryOf(object) ?? []
  // Only its operator renders a ResourceSet, and a source deploys nothing.
  const isRendered = [KUSTOMIZATION, HELM_RELEASE].some((kind) => isKind(refOf(object), kind))
  return {
    address: addressIn(task.cluster, refOf(object)),
    object,
    placement,
    resources,
    deploysByItself: 'Flux',
    reader: placement.cluster && clusterReader(placement.cluster),
    edges: () =>
      Promise.resolve([...supplierEdges(task.cluster, object), ...childEdges(placement, resources)]),
    fateOf: (_, occasion, live) => fateUnder(object, occasion, live),
    repositories: async () => (isRendered ? repositoriesOf(task, object) : []),
    declaredImages: async () => (isRendered ? declaredImagesOf(task, object) : undefined),
    gitSources: async () => (await import('./edit.js')).gitSourcesOf(task, object),
    moves: async () => (isRendered ? (await import('./diff/renders.js')).movesOf(task, object) : []),
    change: isRendered ? async (query) => (await import('./diff/renders.js')).fluxChange(query) : undefined,
    needs: async (needs, intent) => (await import('./needs.js')).needsOf(task, object, needs, !intent),
  }
}

/** A release's chart may come from anywhere, but it is configured from where its manifest is. */
async function repositoriesOf({ cluster }: Pick<Reach, 'cluster'>, object: KubeObject): Promise<string[]> {
  const found = await sourceObjectOf(object, (ref) => cluster.get(ref)).catch((error: unknown) => {
    if (!(error instanceof Refusal)) throw error
  })
  const inputs =
    found?.source.kind === 'ExternalArtifact'
      ? await inputsOfArtifact(found.source, (ref) => cluster.get(ref))
      : undefined
  const urls = (inputs?.sources ?? [found?.source]).flatMap((it) => it?.spec?.url ?? [])
  const applier = object.kind === HELM_RELEASE.kind ? fluxApplierOf(object, KUSTOMIZATION) : undefined
  const above = applier && (await cluster.get(applier))
  return [urls, above ? await repositoriesOf({ cluster }, above) : []].flat()
}

function declaredImagesOf({ cluster, renderer }: Reach, object: KubeObject): Promise<string[] | undefined> {
  return fluxSourceOf(object, (ref) => cluster.get(ref))
    .then((source) => renderer.render(source, () => capabilitiesOf(cluster).catch(tolerate(403))))
    .then((objects) => uniq(objects.flatMap(imagesOf)))
    .catch(() => undefined)
}
