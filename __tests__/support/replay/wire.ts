import { PassThrough } from 'node:stream'

/** The way between the client and a server, with its weather. */
export class Wire {
  requests = []

  constructor(
    private player,
    private clock,
    private weather,
  ) {}

  /** `server.respond` gives a status with a reply, or a stream. */
  async send(server, request, signal) {
    this.requests.push(request)
    await this.delay(signal)
    const { status = 200, headers, reply, stream } = await abortable(server.respond(request, signal), signal)
    if (stream) return { status, body: stream }
    const text = this.text(reply)
    await this.delay(signal)
    return { status, headers, body: new PassThrough().end(text) }
  }

  /** Half a round trip. */
  delay(signal) {
    return abortable(new Promise((resolve) => this.clock.after(this.weather.latency(), resolve)), signal)
  }

  /** `follow` gives events to a listener, and returns a function that stops it. `lineOf` is how one is sent. */
  stream({ resource, follow, lineOf, expiry, lastsMs }, signal) {
    const { clock, weather } = this
    const stream = new PassThrough()
    const end = () => (stop(), stream.end())
    const send = (event) => stream.writable && stream.write(lineOf(this.text(event)))
    const deliver = (event) => {
      const fate = weather.fateOfEvent()
      if (fate === 'expired' && expiry) send(expiry)
      if (fate === 'cut' || fate === 'expired') return end()
      send(event)
      if (fate === 'repeated') send(event)
    }
    let busyUntil = 0
    const stop = follow((event) => {
      busyUntil = Math.max(busyUntil, clock.now() + weather.lagOf(resource))
      clock.after(busyUntil - clock.now(), () => deliver(event))
    })
    const cancel = clock.after(lastsMs ?? 1_800_000, end)
    signal.addEventListener('abort', () => (cancel(), end()))
    return stream
  }

  text(reply) {
    if (typeof reply === 'string') return reply
    return JSON.stringify(reply).replace(/d{8}-0000-4000-8000-\d{12}/g, (id) => this.player.ids.get(id) ?? id)
  }
}

export function abortable(work, signal) {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason)
    if (signal.aborted) abort()
    signal.addEventListener('abort', abort)
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort))
  })
}
