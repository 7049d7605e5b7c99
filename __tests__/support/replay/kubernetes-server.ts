import { addressOf, isDiscovery, resourceOf } from '../../../lab/recording/api-paths.js'
import { discover, discoverAll, establishedKinds, labKinds } from './discovery.js'
import { describeWrite, failure, notFound } from './writes.js'

const UNKNOWN_PATH = failure(404, 'NotFound', 'the server could not find the requested resource')
const VERBS = { POST: 'create', PATCH: 'patch', DELETE: 'delete' }

/** Answers any request as the API server would have, from the state that the player has reached. */
export class KubernetesServer {
  #labKinds

  constructor(
    { timeline },
    { user },
    private player,
    private answers,
    private wire,
  ) {
    this.user = user
    this.#labKinds = labKinds(timeline)
  }

  async respond({ method, path, body, accept }, signal) {
    const { objects } = this.player
    const kinds = [...this.#labKinds, ...establishedKinds(objects)]
    if (accept.includes('APIGroupDiscoveryList')) return { reply: discoverAll(path, kinds) }
    if (isDiscovery(path)) return discover(path, kinds) ? { reply: discover(path, kinds) } : UNKNOWN_PATH
    const address = addressOf(path)
    const denial = address && this.#denial(method, address)
    if (denial) return denial
    const isServed = kinds.some((it) =>
      ['group', 'version', 'plural'].every((key) => it[key] === address?.[key]),
    )
    if (address && !isServed) return UNKNOWN_PATH

    if (address?.subresource === 'log') return this.answers.log(path) ?? notFound(address)
    if (method !== 'GET' || !address || address.subresource) {
      const write = describeWrite(`${method} ${path}`, body && JSON.parse(body))
      return this.#recordedAnswer(write) ?? this.player.write(write, signal)
    }
    if (address.query.has('watch')) return { stream: this.#watch(address, signal) }
    if (address.name) return objects.get(address) ? { reply: objects.get(address) } : notFound(address)
    const items = objects
      .list(address)
      .map((it) => (accept?.includes('PartialObject') ? { metadata: it.metadata } : it))
    return { reply: { metadata: { resourceVersion: String(objects.changes.length) }, items } }
  }

  #denial(method, { group, plural, subresource, namespace, name, query }) {
    if (!this.user || plural.startsWith('selfsubject')) return undefined
    const verb = VERBS[method] ?? (query.has('watch') ? 'watch' : name ? 'get' : 'list')
    const resource = subresource ? `${plural}/${subresource}` : plural
    const named = name || /^metadata\.name=([^,]+)$/.exec(query.get('fieldSelector'))?.[1]
    const inside = plural === 'namespaces' ? name : namespace
    const has = (list, item) => list.includes(item) || list.includes('*')
    const allows = ({ apiGroups, resources, verbs, resourceNames }) =>
      has(apiGroups, group) &&
      has(resources, resource) &&
      has(verbs, verb) &&
      (resourceNames?.includes(named) ?? true)
    if ((this.user.rules[inside] ?? this.user.rules['']).some(allows)) return undefined
    const what = `${resourceOf({ group, plural })}${named ? ` "${named}"` : ''}`
    const where = inside ? `in the namespace "${inside}"` : 'at the cluster scope'
    const message = `${what} is forbidden: User "${this.user.name}" cannot ${verb} resource "${resource}" in API group "${group}" ${where}`
    return failure(403, 'Forbidden', message, named)
  }

  #recordedAnswer({ text, address }) {
    const answer = this.answers.to(text)
    if (!answer?.reply.metadata?.name) return answer
    const { resourceVersion } = this.player.objects.get(address)?.metadata ?? {}
    return { ...answer, reply: { ...answer.reply, metadata: { ...answer.reply.metadata, resourceVersion } } }
  }

  #watch(address, signal) {
    const watch = {
      resource: resourceOf(address),
      follow: (listener) => this.player.objects.follow(address, listener),
      lineOf: (text) => `${text}\n`,
      expiry: { type: 'ERROR', object: failure(410, 'Expired', 'too old resource version').reply },
      lastsMs: Number(address.query.get('timeoutSeconds') ?? 1_800) * 1_000,
    }
    return this.wire.stream(watch, signal)
  }
}
