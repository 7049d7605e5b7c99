import { patched } from '../../../base/merge-patch.js'
import type { Applications } from '../../../clients/argocd/applications.js'
import { ApiError, tolerate } from '../../../clients/http/api-error.js'
import type { Listener } from '../../../clients/kube/collection.js'
import { deleteTarget } from '../../../deletion/door.js'
import { APPLICATION_SET, isKind } from '../../../model/kinds.js'
import { annotationOf, refOf, versionOf, type KubeObject, type Ref } from '../../../model/objects.js'
import type { Task } from '../../../target/task.js'
import { untilRefreshed, type ArgoApi } from '../api.js'
import { isAutomated, type Application } from '../application.js'
import { withArgoCascade } from '../fate.js'
import { isRefreshing, REFRESH } from '../marks.js'
import { settingsOnServer } from '../settings.js'
import { missingFrom } from './missing.js'
import { Operations } from './operations.js'
import { ServerResources } from './resources.js'

/** Reaches Argo CD through its server, and so within its own RBAC. */
export function serverArgo(task: Task, applications: Applications): ArgoApi {
  const { signal } = task
  const { client, sets } = applications
  const operations = new Operations(task, applications)
  const get = (ref: Ref): Promise<Application | undefined> => applications.get<Application>(ref, signal)
  const may = async (action: string, app: Application): Promise<boolean> =>
    applications.allows(await applications.rightTo(action, refOf(app), app.spec.project || 'default'), signal)

  const argo: ArgoApi = {
    get: <T extends KubeObject>(ref: Ref) =>
      isKind(ref, APPLICATION_SET) ? sets.get<T>(ref, signal) : applications.get<T>(ref, signal),
    watch: (ref: Ref, shared: boolean, listener: Listener) =>
      isKind(ref, APPLICATION_SET)
        ? sets.watch(ref, listener, signal)
        : applications.watch(ref, shared, listener, signal),
    setPermission: '"applicationsets, create" and "update", or with a template for its project,',
    serves: () => Promise.resolve(true),
    list: (scope) => applications.select(scope, signal),
    // The server refuses no list: it leaves out what the token may not see.
    seesEverySet: () => applications.allows(['applicationsets', 'get', '*/*'], signal),
    missing: (ref, mustBeSure = false) => missingFrom(applications, ref, signal, mustBeSure),
    resourcesOf: (app) => new ServerResources(applications, refOf(app), app.spec.destination, signal),
    start: (feed, build) => operations.start(feed, build),
    terminate: (feed, isTheOne) => operations.terminate(feed, isTheOne),
    allowsManualSync: async (app) => (await operations.windowsOf(refOf(app))).canSync,

    async syncWindows(app) {
      const { assignedWindows, activeWindows } = await operations.windowsOf(refOf(app))
      return { assigned: assignedWindows ?? [], active: activeWindows ?? [] }
    },

    maySync: (app) => may('sync', app),
    mayAnnotate: (app) => may('update', app),

    // The server's own PATCH ignores the resource version, and fails while the source does not render.
    async patch<T extends KubeObject>(ref: Ref, patch: object) {
      const version = versionOf({ metadata: {}, ...patch })
      const unchanged = async (): Promise<KubeObject> => {
        const current = await argo.get(ref)
        if (!current) throw new ApiError(404, { message: 'It no longer exists.', details: ref })
        if (!version || versionOf(current) === version) return current
        throw new ApiError(409, { message: 'It has changed since it was read.' })
      }
      const { metadata, spec } = await unchanged()
      const body = patched({ metadata, spec }, patch) as KubeObject
      const landed = (): Promise<undefined> => unchanged().then(() => undefined)
      if (isKind(ref, APPLICATION_SET)) return sets.upsert<T>(body, signal, landed)
      const call = await applications.about(ref, 'update', {
        method: 'PUT',
        query: { validate: 'false' },
        body,
      })
      return applications.accept(await client.callOnce<T>(call, signal, landed))
    },

    async refresh(feed, { hard, hydrate }) {
      // A comparison that began on someone else's request would take ours away with it.
      await applications.catchUp(feed)
      await untilRefreshed(task, argo, feed)
      // The server asks for a hydration of the same kind as the refresh.
      const refresh = hard || hydrate === 'hard' ? 'hard' : 'normal'
      const call = await applications.about(feed.ref, 'get', { query: { refresh } })
      // The server answers only after the controller has. If that is slow, the feed takes over.
      const before = versionOf(feed.current)
      let asked: Application | undefined
      feed.observe((app) => {
        if (versionOf(app) > before && isRefreshing(app)) asked = app
      })
      const askedAt = task.clock.now()
      const answer = await client
        .callOnce(call, signal, () => feed.reread().then(() => asked))
        .catch(tolerate(404))
      if (answer) feed.accept(applications.acceptRead(answer, askedAt))
      else await feed.reread()
      if (!answer || isRefreshing(answer)) await untilRefreshed(task, argo, feed)
    },

    // Any write brings the controller's cache up to date, and a refresh is the only one that every token may make.
    // During a dry run it would make auto-sync deploy.
    async remind(ref) {
      const app = await get(ref)
      const asked = annotationOf(app, REFRESH)
      if (!app || asked === 'hard' || (isAutomated(app) && Boolean(app.operation?.sync?.dryRun))) return
      // To ask the same again would write nothing.
      await client.send(
        await applications.about(ref, 'get', { query: { refresh: asked ? 'hard' : 'normal' } }),
        signal,
      )
    },

    settings: () => settingsOnServer(applications),

    clusters: async () => (await import('../known-clusters.js')).clustersOnServer(client, signal),
    generate: (set) => sets.generate(set, signal),

    async destinationOf(live, cluster) {
      if (cluster || !live) return (await import('../../../diff/dry-run.js')).destinationIn(cluster)
      return (await import('../diff/server.js')).destinationThrough(applications, live, signal)
    },

    manifests: async (app, revisions, options) =>
      (await import('../diff/server.js')).manifestsThrough(applications, app, revisions, signal, options),

    // The server takes no preconditions, so a namesake is told apart by a read just before each attempt.
    async delete(feed, consent) {
      const { cascade } = consent
      const uid = feed.current?.metadata.uid
      const isDone = async (): Promise<object | undefined> => {
        await feed.reread()
        const { metadata } = feed.current ?? {}
        return metadata?.uid !== uid || (metadata?.deletionTimestamp && cascade !== 'orphan') ? {} : undefined
      }
      const query = {
        cascade: `${cascade !== 'orphan'}`,
        propagationPolicy: cascade === 'background' ? cascade : undefined,
      }
      await deleteTarget(task, feed, {
        consent,
        foresee: withArgoCascade,
        async send() {
          const call = await applications.about(feed.ref, 'delete', { method: 'DELETE', query })
          if (!(await isDone())) await client.callOnce(call, signal, isDone).catch(tolerate(404))
        },
      })
    },
  }
  return argo
}
