import { readFileSync } from 'node:fs'
import { PassThrough, Readable } from 'node:stream'
import { keyOfRequest, parseRecording } from '../../lab/recorder.js'
import { Refusal } from '../../src/base/errors.js'
import { lifetime } from '../../src/base/lifetime.js'
import { Secrets } from '../../src/base/secrets.js'
import { defaultRequest, parseRequest } from '../../src/inputs/request.js'
import { connect } from '../../src/kube/cluster.js'
import { ProgressLog } from '../../src/report/progress.js'
import { dispatch } from '../../src/run/dispatch.js'
import { settle, VirtualClock } from './virtual-clock.js'

/** Plays a recording back as a transport. What came after a write waits until the run has made that write. */
class Player {
  #position = 0
  #replies = new Map()
  #held = []
  #streams = new Map()
  #unsent = new Map()
  #writes = new Map()

  constructor(
    private entries,
    private clock,
    private lagOf,
  ) {}

  transport = async ({ method, path }, signal) => {
    const key = keyOfRequest(method, path)
    if (path.includes('watch=true') && !this.entries.some((it) => it.key === key && it.type === 'reply'))
      return this.#open(key, signal)
    if (method !== 'GET') this.#writes.set(key, (this.#writes.get(key) ?? 0) + 1)
    const known = this.#replies.get(key)
    const isComing = this.entries.slice(this.#position).some((it) => it.key === key && it.type === 'reply')
    if (isComing && (!known?.isUnread || method !== 'GET'))
      await new Promise((release) => this.#held.push({ key, release }))
    const reply = this.#replies.get(key)
    // A run that lags also asks for events, which the recorded one had no need of.
    if (!reply && key.includes('/events?')) return { status: 403, body: Readable.from(['{}']) }
    if (!reply) throw new Refusal(`The recording has no ${key}. Run "npm run record".`)
    reply.isUnread = false
    return {
      status: reply.status,
      body: Readable.from([typeof reply.body === 'string' ? reply.body : JSON.stringify(reply.body)]),
    }
  }

  async play(hasEnded) {
    let start = this.clock.now()
    for (const entry of this.entries) {
      await this.clock.advanceTo(start + entry.at)
      if (entry.type === 'write') {
        while (!this.#writes.get(entry.key) && !hasEnded()) {
          // A read that the recorded run did not repeat gets the answer before.
          if (
            !this.#release(({ key }) => key.startsWith('GET') && this.#replies.has(key)) &&
            !(await this.clock.tick())
          )
            break
          await settle()
        }
        this.#writes.set(entry.key, (this.#writes.get(entry.key) ?? 1) - 1)
        start = this.clock.now() - entry.at
      }
      this.#position++
      if (entry.type === 'event')
        this.clock.after(this.lagOf(entry.key), () =>
          this.#send(entry.key, `${JSON.stringify(entry.body)}\n`),
        )
      if (entry.type === 'reply') this.#replies.set(entry.key, { ...entry, isUnread: true })
      if (entry.type === 'reply') this.#release(({ key }) => key === entry.key)
      if (hasEnded()) return
    }
  }

  #release(applies) {
    const due = this.#held.filter(applies)
    this.#held = this.#held.filter((it) => !due.includes(it))
    for (const { release } of due) release()
    return due.length > 0
  }

  #open(key, signal) {
    const body = new PassThrough({ encoding: 'utf8' })
    this.#streams.set(key, body)
    signal.addEventListener(
      'abort',
      () => this.#streams.get(key) === body && this.#streams.delete(key) && body.end(),
    )
    for (const line of this.#unsent.get(key)?.splice(0) ?? []) body.write(line)
    return { status: 200, body }
  }

  #send(key, line) {
    if (this.#streams.has(key)) this.#streams.get(key).write(line)
    else this.#unsent.set(key, [...(this.#unsent.get(key) ?? []), line])
  }
}

/** Runs the whole engine against what a real controller once did. `lagOf` delays the events of a watch. */
export async function replay(name, lagOf = () => 0) {
  const { inputs, ids, entries, startedAt } = parseRecording(
    readFileSync(new URL(`../recordings/${name}.jsonl`, import.meta.url), 'utf8'),
  )
  const clock = new VirtualClock(startedAt)
  const player = new Player(entries, clock, lagOf)
  const life = lifetime()
  const home = connect({
    server: 'recording',
    namespace: 'default',
    transport: player.transport,
    clock,
    signal: life.signal,
    keepCurrent: true,
  })
  const lines = []
  const log = (line) => lines.push(line)
  const services = {
    clusters: { home, forDestination: (_, local) => local },
    clock,
    log,
    cancelled: new AbortController().signal,
    origin: { actor: 'replay' },
    defaults: defaultRequest(),
    secrets: new Secrets(),
    ancestry: async () => ({ is: 'unknown', why: 'a replay has no GitHub' }),
    newId: () => ids.shift() ?? 'unrecorded',
    saveLeftovers() {},
  }
  const progress = new ProgressLog(clock, log)
  let hasEnded = false
  const request = parseRequest((input) => inputs[input]?.toString())
  const running = dispatch(request, services, progress.changed).finally(() => (hasEnded = true))
  await player.play(() => hasEnded)
  const report = await clock.through(running)
  progress.close()
  life.abort()
  return { report, inputs, log: lines.join('\n') }
}
