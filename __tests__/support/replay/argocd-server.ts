import { isEqual } from 'es-toolkit/predicate'
import {
  ARGOCD,
  dryRunIn,
  SERVER_SIDE_DIFF,
  serverAddressOf,
  treeAddress,
} from '../../../lab/recording/api-paths.js'
import { describeWrite, REFRESH, serverFailure } from './writes.js'

const DENIED = serverFailure(403, 'permission denied')
const NO_QUERY = new URLSearchParams()
const EVENTS = { group: '', plural: 'events', namespace: '', query: NO_QUERY }
const asEvent = (text) => `data: {"result":${text}}\n\n`
const untyped = (object) => ({ ...object, apiVersion: undefined, kind: undefined })

/** Answers as argocd-server would have: from the objects and the trees that the player has reached. */
export class ArgoCdServer {
  constructor(
    private setting,
    private player,
    private answers,
    private wire,
  ) {}

  async respond({ method, path, body: sent }, signal) {
    const body = path === SERVER_SIDE_DIFF ? dryRunIn(sent) : sent && JSON.parse(sent)
    const call = describeWrite(`${method} ${path}`, body)
    const address = serverAddressOf(path, body)
    if (!address) return this.#recorded(call, /\/(settings|version)$/.test(path))
    const { plural, name, subresource, query } = address
    const isHidden = plural === 'applicationsets' && !this.setting.argocd.mayReadSets
    const isStream = path.startsWith(`${ARGOCD}/api/v1/stream/`)
    if (!name && isStream) return this.#streamOfApplications(address, signal)
    if (!name) return { reply: { items: isHidden ? null : this.#list(address) } }
    if (isHidden) return this.answers.to(call.text) ?? DENIED

    const object = this.player.objects.get(address)
    // Only a caller that names the project is told that an Application does not exist.
    if (!object && plural === 'applications' && !(query.get('project') ?? body?.project)) return DENIED
    if (!object) return serverFailure(404, `${plural}.argoproj.io "${name}" not found`)
    if (query.has('refresh')) return this.#refresh(call, signal)
    // The whole Application is sent, so it is a mere note only if its spec is the same.
    const isNote = call.isNote && isEqual(body.spec, object.spec)
    if (method !== 'GET') return this.player.write({ ...call, isNote }, signal)
    if (isStream) return this.#streamOfTrees(address, signal)
    if (subresource === '') return { reply: untyped(object) }
    if (subresource === 'resource-tree') return { reply: { nodes: this.#nodesOf(address) } }
    if (subresource === 'resource') return this.#resource(address)
    if (subresource === 'events') return this.#events(address)
    if (subresource === 'logs') return this.answers.log(path) ?? serverFailure(404, 'pod not found')
    return this.#recorded(call, subresource === 'manifests' && /revisions?=[0-9a-f]{40}/.test(path))
  }

  #recorded({ text }, isTimeless) {
    const answer = isTimeless ? this.answers.ofAnyStep(text) : this.answers.to(text)
    if (!answer) this.player.unrecorded.push(text)
    return answer ?? serverFailure(400, 'The recording holds no such answer.')
  }

  #list(address) {
    return this.player.objects
      .list(scopeOf(address))
      .filter((it) => isInProject(it, address))
      .map(untyped)
  }

  #nodesOf(address) {
    const { nodes = [] } = this.player.objects.get(treeAddress(address)) ?? {}
    return nodes.map(({ entry, ...node }) => ({ ...node, resourceVersion: this.player.versions.get(entry) }))
  }

  /** The tree says whether the server will read it, and the read is live. */
  #resource(address) {
    const { group = '', kind, namespace = '', resourceName: name } = Object.fromEntries(address.query)
    const isIt = (it) => it.kind === kind && (it.namespace ?? '') === namespace && it.name === name
    if (!this.#nodesOf(address).some((it) => isIt(it) && (it.group ?? '') === group && it.uid))
      return serverFailure(400, `${kind} ${group} ${name} not found as part of application ${address.name}`)
    const object = this.player.objects.all().find((it) => isIt({ ...it.metadata, kind: it.kind }))
    if (!object) return serverFailure(404, `${kind} "${name}" not found`)
    const masked = Object.keys(object.data ?? {}).map((key) => [key, '++++++++'])
    const shown = kind === 'Secret' ? { ...object, data: Object.fromEntries(masked) } : object
    return { reply: { manifest: JSON.stringify(shown) } }
  }

  #events(address) {
    const uid = address.query.get('resourceUID')
    if (!this.#nodesOf(address).some((it) => it.uid === uid))
      return serverFailure(400, `${uid} not found as part of application ${address.name}`)
    return {
      reply: { items: this.player.objects.list(EVENTS).filter((it) => it.involvedObject.uid === uid) },
    }
  }

  /** The server answers once the controller has taken the request away. */
  async #refresh(call, signal) {
    const { objects } = this.player
    const response = await this.player.write(call, signal)
    if (response.status >= 300) return response
    const address = { ...call.address, query: new URLSearchParams({ name: call.address.name }) }
    let stop
    const reply = await new Promise((resolve) => {
      stop = objects.follow(scopeOf(address), ({ type, object }) => {
        if (type === 'DELETED' || !object.metadata.annotations?.[REFRESH]) resolve(untyped(object))
      })
    })
    stop()
    return { reply }
  }

  /** It cannot be resumed. A resource version only leaves out the Applications as they are now. */
  #streamOfApplications(address, signal) {
    const { objects } = this.player
    const scope = scopeOf(address)
    if (address.query.has('resourceVersion')) scope.query.set('resourceVersion', objects.changes.length)
    const follow = (listener) =>
      objects.follow(
        scope,
        ({ type, object }) =>
          isInProject(object, address) && listener({ type, application: untyped(object) }),
      )
    return { stream: this.wire.stream({ resource: 'applications', follow, lineOf: asEvent }, signal) }
  }

  #streamOfTrees(address, signal) {
    const { objects } = this.player
    const query = new URLSearchParams({
      fieldSelector: `metadata.name=${address.name}`,
      resourceVersion: objects.changes.length,
    })
    const follow = (listener) =>
      objects.follow({ ...treeAddress(address), query }, () => listener({ nodes: this.#nodesOf(address) }))
    return { stream: this.wire.stream({ resource: 'trees', follow, lineOf: asEvent }, signal) }
  }
}

/** The server's filters as those of Kubernetes. */
function scopeOf({ query, ...address }) {
  const [name, labelSelector] = [query.get('name'), query.get('selector') ?? '']
  const fieldSelector = name ? `metadata.name=${name}` : ''
  return { ...address, query: new URLSearchParams({ labelSelector, fieldSelector }) }
}

function isInProject({ spec }, { query }) {
  return !query.has('project') || query.getAll('project').includes(spec.project)
}
