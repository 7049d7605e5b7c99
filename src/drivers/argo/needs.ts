import { messageOf } from '../../base/errors.js'
import type { Applications } from '../../clients/argocd/applications.js'
import { ROLLOUT_ACTIONS } from '../../health/canary/steering.js'
import { hasOverrides } from '../../model/goal.js'
import { APPLICATION, isKind, ROLLOUT } from '../../model/kinds.js'
import { describe, refOf } from '../../model/objects.js'
import type { Intent } from '../../model/request.js'
import { ClusterNeeds, noteUnseen, type Needs } from '../../target/needs.js'
import type { Task, Lineage, Reach } from '../../target/task.js'
import {
  ARGO,
  CHILDREN,
  HEALTH,
  LOGS,
  RETRYING,
  SELECTING,
  SERVER,
  STEERING,
  type Use,
} from '../../target/uses.js'
import { placementOf } from './api.js'
import type { Wait } from '../../verdict/prove.js'
import type { ApplicationSet } from './application-set.js'
import { isAutomated, isGit, refTo, resourcesOf, sourcesOf, type Application } from './application.js'
import { comparisonError } from './comparison.js'
import { policyActionFor } from './server/actions.js'
import { membersOf } from './members.js'

/** The server's rights go by an Application's project, which only reading it tells. */
export async function needsToReach(
  task: Reach & Wait,
  needs: Needs,
  as: 'target' | 'child' | 'supplier',
): Promise<void> {
  if (!task.argoServer) await new ClusterNeeds(needs, task).toReach(task.target, as, ARGO)
}

export async function needsOfApplication(
  task: Task,
  app: Application,
  needs: Needs,
  intent: Intent | undefined,
): Promise<void> {
  const isChild = !intent
  const { sourceType, sourceTypes = [sourceType], reconciledAt } = app.status ?? {}
  needs.programs.add('git')
  for (const { repoURL } of isChild ? [] : sourcesOf(app).filter(isGit)) needs.repositories.add(repoURL)
  if (sourceTypes.includes('Kustomize')) needs.programs.add('kustomize')
  if (sourceTypes.includes('Helm') || sourcesOf(app).some(({ chart }) => chart)) needs.programs.add('helm')
  const error = comparisonError(app, ['ComparisonError', 'InvalidSpecError'])
  if (error) needs.note(describe(refOf(app)), 'failed', `Argo CD cannot compare it with its source: ${error}`)
  else if (!reconciledAt) noteUnseen(needs, app, 'Argo CD has not looked at it yet')
  await (task.argoServer
    ? onServer(task, task.argoServer, app, needs, isChild)
    : inDestination(task, app, needs, isChild))
}

export async function needsOfSet(task: Task, set: ApplicationSet, needs: Needs): Promise<void> {
  const ref = refOf(set)
  if (!task.argoServer)
    await needs.inCluster(task.cluster, [SELECTING], ['list'], { ...APPLICATION, namespace: ref.namespace })
  else if ((await membersOf(task, set)).length === 0)
    needs.note(describe(ref), 'limited', 'the token sees no Application of it')
}

async function onServer(
  { goal, settings }: Lineage,
  server: Applications,
  app: Application,
  needs: Needs,
  isChild: boolean,
): Promise<void> {
  const [, , name] = await server.rightTo('get', refOf(app), app.spec.project || 'default')
  const need = (use: Use, action: string, resource = 'applications'): void =>
    needs.onServer(server, use, [resource, action, name])
  need(isChild ? CHILDREN : SERVER.read, 'get')
  if (settings.logs) need(LOGS, 'get', 'logs')
  if (resourcesOf(app).some((it) => isKind(refTo(it), ROLLOUT))) {
    for (const action of ROLLOUT_ACTIONS) need(STEERING, policyActionFor(action))
    if (goal.retriesAborted && !isChild) need(RETRYING, policyActionFor('retry'))
  }
  if (isChild) return
  need(isAutomated(app) ? SERVER.beyondAutoSync : SERVER.sync, 'sync')
  need(SERVER.update, 'update')
  if (hasOverrides(goal.overrides)) need(SERVER.override, 'update')
  need(ARGO.delete, 'delete')
}

async function inDestination(task: Task, app: Application, needs: Needs, isChild: boolean): Promise<void> {
  const { cluster } = placementOf(task, app)
  const { server, name = server } = app.spec.destination
  const outOfReach = (why: string): void =>
    needs.note(`Destination ${name}`, 'limited', `only Argo CD's own health counts. ${why}`)
  if (!cluster) return outOfReach('The kubeconfig has no context for it.')
  const hooks = app.status?.operationState?.syncResult?.resources?.filter(({ hookType }) => hookType) ?? []
  const there = new ClusterNeeds(needs, { ...task, cluster })
  await Promise.all([
    there.toJudge([...resourcesOf(app), ...hooks].map(refTo), HEALTH),
    there.toDiff(isChild ? [] : resourcesOf(app).map(refTo)),
  ]).catch((error: unknown) => {
    if (cluster.id === task.cluster.id) throw error
    outOfReach(messageOf(error))
  })
}
