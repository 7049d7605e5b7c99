import { PassThrough } from 'node:stream'
import { addressOf, isDiscovery, resourceOf } from '../../../lab/recording/api-paths.js'
import { abortable, sleep } from '../../../src/base/clock.js'
import { discover, establishedKinds, labKinds } from './discovery.js'
import { describeWrite, failure, notFound } from './writes.js'

const UNKNOWN_PATH = failure(404, 'NotFound', 'the server could not find the requested resource')
const VERBS = { POST: 'create', PATCH: 'patch', DELETE: 'delete' }

/** Answers any request as the API server would have, from the state that the player has reached. */
export class Server {
  requests = []
  #answers
  #labKinds
  #timesAsked = new Map()

  constructor(
    { timeline, steps },
    private step,
    private player,
    private clock,
    private weather,
  ) {
    this.user = steps[step].setting.user
    this.#labKinds = labKinds(timeline)
    this.#answers = timeline.filter((entry) => entry.is === 'answer')
  }

  transport = async (request, signal) => {
    this.requests.push(request)
    await sleep(this.clock, this.weather.latency(), signal)
    const { status = 200, reply, stream } = await abortable(this.#respond(request, signal), signal)
    if (stream) return { status, body: stream }
    const text = this.#text(reply)
    await sleep(this.clock, this.weather.latency(), signal)
    return { status, body: [text] }
  }

  async #respond({ method, path, body, accept }, signal) {
    const { objects } = this.player
    const kinds = [...this.#labKinds, ...establishedKinds(objects)]
    if (isDiscovery(path)) return discover(path, kinds) ? { reply: discover(path, kinds) } : UNKNOWN_PATH
    const address = addressOf(path)
    const denial = address && this.#denial(method, address)
    if (denial) return denial
    const isServed = kinds.some((it) =>
      ['group', 'version', 'plural'].every((key) => it[key] === address?.[key]),
    )
    if (address && !isServed) return UNKNOWN_PATH

    if (address?.subresource === 'log') return this.#log(address)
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

  /** The same question gets the recorded answers in turn, and then the last again. */
  #recordedAnswer({ text, address }) {
    const answers = this.#answers.filter(
      (it) => it.step === this.step && describeWrite(it.request, it.body).text === text,
    )
    const turn = this.#timesAsked.get(text) ?? 0
    this.#timesAsked.set(text, turn + 1)
    const answer = answers[turn] ?? answers.at(-1)
    if (!answer?.reply.metadata?.name) return answer
    const { resourceVersion } = this.player.objects.get(address)?.metadata ?? {}
    return { ...answer, reply: { ...answer.reply, metadata: { ...answer.reply.metadata, resourceVersion } } }
  }

  /** Pods of one workload log the same, so a sibling's log stands in for one that the recorded step did not read. */
  #log({ name, query }) {
    const owner = (pod) => pod.replace(/-\w+$/, '')
    const logs = this.#answers
      .map((answer) => ({ ...answer, ...addressOf(answer.request.split(' ')[1]) }))
      .filter((it) => it.subresource === 'log' && owner(it.name) === owner(name))
      .filter((it) => it.query.get('container') === query.get('container'))
    const likeness = (it) =>
      4 * (it.query.get('previous') === query.get('previous')) +
      2 * (it.name === name) +
      (it.step === this.step)
    return (
      logs.reduce((best, it) => (likeness(it) >= likeness(best) ? it : best), logs[0]) ??
      notFound({ plural: 'pods', name })
    )
  }

  #watch(address, signal) {
    const { clock, weather } = this
    const stream = new PassThrough({ encoding: 'utf8' })
    const end = () => (stop(), stream.end())
    const send = (event) => stream.writableEnded || stream.write(`${this.#text(event)}\n`)
    const deliver = (event) => {
      const fate = weather.fateOfEvent()
      if (fate === 'expired')
        send({ type: 'ERROR', object: failure(410, 'Expired', 'too old resource version').reply })
      if (fate === 'cut' || fate === 'expired') return end()
      send(event)
      if (fate === 'repeated') send(event)
    }
    let busyUntil = 0
    const stop = this.player.objects.follow(address, (event) => {
      busyUntil = Math.max(busyUntil, clock.now() + weather.lagOf(resourceOf(address)))
      clock.after(busyUntil - clock.now(), () => deliver(event))
    })
    const cancel = clock.after(Number(address.query.get('timeoutSeconds') ?? 1_800) * 1_000, end)
    signal.addEventListener('abort', () => (cancel(), end()))
    return stream
  }

  #text(reply) {
    if (typeof reply === 'string') return reply
    return JSON.stringify(reply).replace(/d{8}-0000-4000-8000-\d{12}/g, (id) => this.player.ids.get(id) ?? id)
  }
}
