import { flattenObject, pick } from 'es-toolkit/object'
import { clusterReader } from '../../health/cluster-reader.js'
import { APPLICATION_SET, isKind } from '../../model/kinds.js'
import { refOf, type KubeObject } from '../../model/objects.js'
import type { ControllerTarget, Edge } from '../../target/target.js'
import type { Task } from '../../target/task.js'
import { addressIn, childEdges, edgeTo, placementIn, supplierEdges } from '../../target/walk.js'
import { placementOf } from './api.js'
import { gitGeneratorsIn, hasStages, isTemplated, type ApplicationSet } from './application-set.js'
import { isAutomated, refTo, resourcesOf, type Application } from './application.js'
import { fateUnder, fateUnderSet } from './fate.js'
import { membersOf } from './members.js'
import { declaredSourcesOf } from './source.js'
import { argoOf } from './watched-app.js'

export function argoTarget(task: Task, object: KubeObject): ControllerTarget {
  return isKind(refOf(object), APPLICATION_SET)
    ? setTarget(task, object as ApplicationSet)
    : applicationTarget(task, object as Application)
}

export async function memberEdges(task: Task, set: KubeObject): Promise<Edge[]> {
  return (await membersOf(task, set)).map((app) => edgeTo('member', placementIn(task.cluster), refOf(app)))
}

function applicationTarget(task: Task, app: Application): ControllerTarget {
  const placement = placementOf(task, app)
  const resources = resourcesOf(app).map(refTo)
  return {
    address: addressIn(task.cluster, refOf(app)),
    object: app,
    placement,
    resources,
    deploysByItself: isAutomated(app) ? 'auto-sync' : undefined,
    reader: argoOf(task).resourcesOf(app),
    edges: () => Promise.resolve([...supplierEdges(task.cluster, app), ...childEdges(placement, resources)]),
    fateOf: (...args) => fateUnder(app, ...args),
    repositories: () => Promise.resolve(declaredSourcesOf(app).map(({ repoURL }) => repoURL)),
    declaredImages: async () => (await import('./edit.js')).declaredImagesOf(task, app),
    gitSources: async () => (await import('./edit.js')).gitSourcesOf(task, app),
    imagesOfPods: app.status?.summary?.images,
    moves: async (repository) => (await import('./diff/moves.js')).movesOf(task, app, repository),
    change: async (query) => (await import('./diff/application.js')).applicationChange(query),
    needs: async (needs, intent) => (await import('./needs.js')).needsOfApplication(task, app, needs, intent),
  }
}

function setTarget(task: Task, set: ApplicationSet): ControllerTarget {
  return {
    address: addressIn(task.cluster, refOf(set)),
    object: set,
    placement: placementIn(task.cluster),
    resources: (set.status?.resources ?? []).map(refTo),
    deploysByItself: hasStages(set) ? 'its RollingSync' : undefined,
    reader: { ...clusterReader(task.cluster), ...pick(argoOf(task), ['get', 'watch']) },
    edges: async () => [...supplierEdges(task.cluster, set), ...(await memberEdges(task, set))],
    fateOf: (_, occasion) => fateUnderSet(set, occasion),
    repositories: () => repositoriesOfSet(task, set),
    declaredImages: () => Promise.resolve([]),
    gitSources: () => Promise.resolve(undefined),
    moves: async (repository) => (await import('./diff/moves.js')).movesOfSet(task, set, repository),
    change: async (query) => (await import('./diff/application-set.js')).setChange(query),
    needs: async (needs) => (await import('./needs.js')).needsOfSet(task, set, needs),
  }
}

/** Where a matrix fills the address in, it is likely to be among the other generator's values, or a member's. */
async function repositoriesOfSet(task: Task, set: ApplicationSet): Promise<string[]> {
  const generators = gitGeneratorsIn(set.spec?.generators)
  if (!generators.some(isTemplated)) return generators.map(({ repoURL }) => repoURL)
  const values = Object.values<unknown>(flattenObject({ generators: set.spec?.generators }))
  const sources = (await membersOf(task, set, true)).flatMap(declaredSourcesOf)
  return [...values.filter((it) => typeof it === 'string'), ...sources.map(({ repoURL }) => repoURL)]
}
