import { randomUUID } from 'node:crypto'
import { isEqual } from 'es-toolkit/predicate'
import { revisionsIn, sourcesOf, type Application } from '../../src/drivers/argo/application.js'
import type { FluxObject } from '../../src/drivers/flux/objects.js'
import { APPLICATION, FLUX_SOURCES } from '../../src/model/kinds.js'
import { conditionOf, describe, refOf, type KubeObject, type Ref } from '../../src/model/objects.js'
import { until, type Scene } from '../scene.js'

// These ask the controllers directly, so that the product has no part in what judges it.

const REFRESH = 'argocd.argoproj.io/refresh'
const REFRESH_SET = 'argocd.argoproj.io/application-set-refresh'
const PATIENCE_MS = 240_000
const PAUSE_MS = 700

/** Has the object's controller act on the commit, to its end. Gives the controller's error, if there is one. */
export function settle(scene: Scene, ref: Ref, commit: string): Promise<string | undefined> {
  if (ref.kind === 'Application') return settleApplication(scene, ref, commit)
  if (ref.kind === 'ApplicationSet') return settleSet(scene, ref, commit)
  return ref.kind === 'HelmRelease' ? settleRelease(scene, ref) : settleFlux(scene, ref)
}

function awaitObject<T extends KubeObject>(
  scene: Scene,
  ref: Ref,
  isDone: (object: T) => unknown,
): Promise<T> {
  const look = async (): Promise<T | undefined> => {
    const object = await scene.cluster.get<T>(ref)
    return object && (await isDone(object)) ? object : undefined
  }
  return until(`${describe(ref)} to settle`, look, PATIENCE_MS, PAUSE_MS)
}

function annotate(scene: Scene, ref: Ref, annotations: Record<string, string>): Promise<KubeObject> {
  return scene.cluster.patch(ref, { metadata: { annotations } })
}

async function settleApplication(scene: Scene, ref: Ref, commit: string): Promise<string | undefined> {
  let [isAsked, looks] = [false, 0]
  const isAtCommit = (app: Application, at: Parameters<typeof revisionsIn>[0]): boolean =>
    isEqual(
      revisionsIn(at),
      sourcesOf(app).map((it) => (it.chart ? it.targetRevision : commit)),
    )
  const app = await awaitObject<Application>(scene, ref, async (it) => {
    const { metadata, operation, status } = it
    // Argo CD can miss a request until the next write.
    if (++looks % 15 === 0) await annotate(scene, ref, { 'lab/reminder': randomUUID() })
    if (metadata.annotations?.[REFRESH] || operation || status?.operationState?.phase === 'Running')
      return false
    if (isAsked && (isAtCommit(it, status?.sync) || status?.sync?.status === 'Unknown')) return true
    await annotate(scene, ref, { [REFRESH]: 'normal' })
    isAsked = true
    return false
  })
  const { status } = app
  const { phase, message, syncResult } = status?.operationState ?? {}
  if (phase !== 'Succeeded' && isAtCommit(app, syncResult)) return message
  return status?.conditions?.find(({ type }) => /^(Comparison|InvalidSpec)Error$/.test(type))?.message
}

export async function membersOf(scene: Scene, { name, namespace }: Ref): Promise<KubeObject[]> {
  const apps = await scene.cluster.list({ ...APPLICATION, namespace })
  return apps.filter(({ metadata }) => metadata.ownerReferences?.some((it) => it.name === name))
}

async function settleSet(scene: Scene, ref: Ref, commit: string): Promise<string | undefined> {
  await annotate(scene, ref, { [REFRESH_SET]: 'true' })
  const errorOf = (set: KubeObject): string | undefined => {
    const { status, message } = conditionOf(set, 'ErrorOccurred') ?? {}
    return status === 'True' && !/has been modified/.test(message ?? '') ? message : undefined
  }
  const error = errorOf(
    await awaitObject(scene, ref, (set) => !set.metadata.annotations?.[REFRESH_SET] || errorOf(set)),
  )
  if (error) return error
  const remaining = async (): Promise<KubeObject[] | undefined> => {
    const members = await membersOf(scene, ref)
    return members.some(({ metadata }) => metadata.deletionTimestamp) ? undefined : members
  }
  const members = await until(`the deletions of ${describe(ref)}`, remaining, PATIENCE_MS, PAUSE_MS)
  return (await Promise.all(members.map((app) => settleApplication(scene, refOf(app), commit)))).find(Boolean)
}

async function settleFlux(scene: Scene, ref: Ref): Promise<string | undefined> {
  const request = randomUUID()
  await annotate(scene, ref, { 'reconcile.fluxcd.io/requestedAt': request })
  const object = await awaitObject<FluxObject>(scene, ref, (it) => {
    const { status, reason = '' } = conditionOf(it, 'Ready') ?? {}
    const isOver =
      status === 'True'
        ? !conditionOf(it, 'Reconciling')
        : status === 'False' && !/^(Uninstall|Progressing)/.test(reason)
    return it.status?.lastHandledReconcileAt === request && isOver
  })
  const { status, message } = conditionOf(object, 'Ready') ?? {}
  return status === 'True' ? undefined : message
}

/** The first pass brings the HelmChart up to date. */
async function settleRelease(scene: Scene, ref: Ref): Promise<string | undefined> {
  await settleFlux(scene, ref)
  const { helmChart = '' } =
    (await scene.cluster.get<KubeObject<object, { helmChart?: string }>>(ref))?.status ?? {}
  const [namespace = '', name = ''] = helmChart.split('/')
  const chart = { group: FLUX_SOURCES, kind: 'HelmChart', namespace, name }
  return (await settleFlux(scene, chart)) ?? settleFlux(scene, ref)
}
