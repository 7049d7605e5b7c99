import { omit } from 'es-toolkit/object'
import { abortable } from '../../base/clock.js'
import { patchBetween } from '../../base/merge-patch.js'
import { timestamp } from '../../base/text.js'
import { tolerate } from '../../clients/http/api-error.js'
import { isAllowed } from '../../clients/kube/access.js'
import type { Patch } from '../../clients/kube/feed.js'
import { missing } from '../../clients/kube/missing.js'
import { deleteTarget } from '../../deletion/door.js'
import { clusterReader } from '../../health/cluster-reader.js'
import { APPLICATION } from '../../model/kinds.js'
import { ARGO_FINALIZER } from '../../model/marks/argo.js'
import type { Task } from '../../target/task.js'
import { untilRefreshed, type ArgoApi } from './api.js'
import { controllerNamespaceOf, type Application } from './application.js'
import { withArgoCascade } from './fate.js'
import { HYDRATE, isRefreshing, REFRESH } from './marks.js'
import { hasEnded, isParked, keyOfState } from './operation-memory.js'
import { SettingsInCluster } from './settings.js'

const FINALIZERS = { foreground: [ARGO_FINALIZER], background: [`${ARGO_FINALIZER}/background`], orphan: [] }

/** Reaches Argo CD by writing to its objects, as its own server does. */
export function kubernetesArgo(task: Task): ArgoApi {
  const { cluster, clock } = task
  const argo: ArgoApi = {
    get: (ref) => cluster.get(ref),
    watch: (...args) => cluster.watch(...args),
    patch: (ref, patch) => cluster.patch(ref, patch),
    setPermission: '"patch"',
    serves: async (kind) => Boolean(await cluster.find(kind)),
    list: (scope, isWhole) => cluster.list(scope, { metadataOnly: !isWhole }),
    seesEverySet: () => Promise.resolve(true),
    missing: (ref) => missing(cluster, ref),

    resourcesOf({ spec }) {
      const destination = task.clusterFor(spec.destination)
      return destination && clusterReader(destination, cluster)
    },

    async refresh(feed, { hard, hydrate }) {
      const annotations = { [REFRESH]: hard ? 'hard' : 'normal', ...(hydrate && { [HYDRATE]: hydrate }) }
      // A comparison that began on someone else's request would take ours away with it.
      do await untilRefreshed(task, argo, feed)
      while (!(await feed.update((app) => (isRefreshing(app) ? undefined : { metadata: { annotations } }))))
      await untilRefreshed(task, argo, feed)
    },

    // The controller stores the reply to each of its own writes in its cache, even over a newer version. A request
    // written in between goes unseen for minutes, unless any further write brings the cache up to date.
    // Argo CD has retired this field, and no parent or ApplicationSet compares it.
    remind: (ref) =>
      cluster
        .patch(ref, { status: { observedAt: new Date(clock.now()).toISOString() } })
        .catch(tolerate(403, 404)),

    start: (feed, build) =>
      feed.update((app) => {
        const order = app && build(app)
        // The controller merges into the old state, and would inherit its prune, dry run and selection.
        return (
          order && {
            operation: omit(order, ['historyId', 'hasOwnOptions']),
            status: { operationState: null },
          }
        )
      }),

    restore: (feed, over, state) =>
      feed.update((app) => {
        const current = app?.status?.operationState
        if (app?.operation || !current || keyOfState(current) !== keyOfState(over)) return undefined
        return { status: { operationState: state ? patchBetween(current, state) : null } }
      }),

    // An operation takes the same right.
    mayAnnotate: () => Promise.resolve(true),

    terminate: (feed, isTheOne, mayRemove) =>
      feed.update((app) => (app && isTheOne(app) ? termination(app, mayRemove, clock.now()) : undefined)),

    async allowsManualSync(app) {
      const windows = (await (await import('./projects.js')).windowsOfProject(cluster, app)) ?? []
      // A global project can add windows that this one does not show.
      return windows.length > 0 ? windows.some(({ manualSync }) => manualSync) : undefined
    },

    async syncWindows(app) {
      const { globalProjects } = await argo.settings(app)
      const windows = await (await import('./projects.js')).windowsOfProject(cluster, app, globalProjects)
      return windows && (await import('./windows.js')).windowsAt(clock.now(), app, windows)
    },

    maySync: ({ metadata: { name, namespace = '' } }) =>
      isAllowed(
        cluster.connection.api,
        { group: APPLICATION.group, resource: 'applications', verb: 'patch', namespace, name },
        task.signal,
      ),

    settings: (app) => abortable(task.shared(SettingsInCluster).in(controllerNamespaceOf(app)), task.signal),
    clusters: async (set) =>
      (await import('./known-clusters.js')).clustersInSecrets(cluster, set.metadata.namespace ?? ''),
    destinationOf: async (_, destination) =>
      (await import('../../diff/dry-run.js')).destinationIn(destination),

    delete: (feed, consent) =>
      deleteTarget(task, feed, {
        consent,
        foresee: withArgoCascade,
        prepare: ({ metadata: { finalizers: old = [], deletionTimestamp } }) => {
          const { cascade } = consent
          const finalizers = [
            ...old.filter((name) => !name.startsWith(ARGO_FINALIZER)),
            ...FINALIZERS[cascade],
          ]
          // Once deletion has begun, finalizers can be taken away but not added.
          if (deletionTimestamp && cascade !== 'orphan') return undefined
          return finalizers.join() === old.join() ? undefined : { metadata: { finalizers } }
        },
      }),
  }
  return argo
}

function termination({ operation, status }: Application, mayRemove: boolean, now: number): Patch | undefined {
  const state = status?.operationState
  if (!state || hasEnded(state)) return mayRemove ? { operation: null } : undefined
  // A window holds back termination too. A failed state would count as an attempt and stop auto-sync, so none is left.
  if (isParked(state)) return { operation: null, status: { operationState: null } }
  if (!operation) {
    const finishedAt = timestamp(now)
    return { status: { operationState: { phase: 'Failed', message: 'Operation terminated', finishedAt } } }
  }
  return state.phase === 'Running' ? { status: { operationState: { phase: 'Terminating' } } } : undefined
}
