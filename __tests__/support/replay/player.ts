import { patched } from '../../../lab/recording/format.js'
import { Objects } from './objects.js'
import { describeWrite, failure, refusalOf, serverFailure } from './writes.js'

/** A write that the recording lacks may be one that met a conflict there, which takes a moment to come. */
const CONFLICT_PATIENCE_MS = 8_000
const NO_SUCH_WRITE = 'The recording holds no such write.'

/**
 * Releases one step's part of a timeline on the clock. Each of the step's writes is a barrier: what followed it waits
 * until the client has made it too, and a client that comes early waits for what preceded it.
 */
export class Player {
  objects
  /** Writes, questions and runs of programs that the recording does not hold. */
  unrecorded = []
  /** Every version that has been current since the step began. */
  released
  /** From the recorded run's ids to this one's. */
  ids = new Map()
  /** The resourceVersion that each entry of the timeline has been given, by its number. */
  versions = new Map()
  #releasedAt = new Map()
  #entries
  #waiting = new Set()
  #asked = new Set()
  #hasNotes
  #offset
  #changedAt
  #cancelTimer

  constructor(
    { timeline },
    step,
    private clock,
    private onCancel,
    private pause = () => 0,
  ) {
    const [start, end] = ['start', 'end'].map((mark) =>
      timeline.findIndex((it) => it.step === step && it.mark === mark),
    )
    this.objects = new Objects()
    const entries = timeline.slice(0, end).map((entry, number) => ({ ...entry, number }))
    for (const entry of entries.slice(0, start)) if (entry.of) this.#put(entry)
    this.released = this.objects.all()
    this.#entries = withBarriers(entries.slice(start).filter((it) => it.of || it.step === step))
    this.#changedAt = clock.now()
    this.#hasNotes = timeline.some((it) => it.is === 'write' && describeWrite(it.request, it.body).isNote)
    this.#offset = clock.now() - timeline[start].at
    this.#advance()
  }

  /** The writes that the recorded step made, and this one has not. */
  get unmade() {
    return this.#entries.filter((it) => it.write && !it.isOptional).map(({ write }) => write.text)
  }

  /** For how long the cluster has stood still because the recording has run out, or goes on only after a red. */
  get stillForMs() {
    const next = this.#entries.find((it) => it.of || it.write?.isNote)
    return next?.of ? 0 : this.clock.now() - this.#changedAt
  }

  /** For how long a version has been out, or since the time that it gives for itself if that is longer. */
  ageOf = (version, givenTime) =>
    this.clock.now() - Math.min(this.#releasedAt.get(version) ?? -Infinity, givenTime || Infinity)

  write(write, signal) {
    return new Promise((resolve) => {
      const next = this.#entries.find((it) => it.write?.place === write.place)
      const isAwaited = write.isAsk ? next && fits(next, write) : this.#entries.some((it) => fits(it, write))
      const current = this.objects.get(write.address)
      const refusal = refusalOf(write, current)
      if (refusal) return resolve(refusal)
      if (write.isReminder || (write.isNote && !this.#hasNotes)) return resolve({ reply: current })
      if (write.isAsk && !isAwaited && this.#asked.has(write.place))
        return resolve(this.#echo(write, current))

      const answer = (response) => (this.#waiting.delete(pending), cancel?.(), resolve(response))
      const giveUp = () => {
        this.unrecorded.push(write.show ? `${write.text}\n${write.show()}` : write.text)
        answer(
          write.to === 'argocd'
            ? serverFailure(400, NO_SUCH_WRITE)
            : failure(400, 'BadRequest', NO_SUCH_WRITE),
        )
      }
      const pending = { write, answer }
      const cancel = isAwaited ? undefined : this.clock.after(CONFLICT_PATIENCE_MS, giveUp)
      this.#waiting.add(pending)
      signal.addEventListener('abort', () => {
        if (this.#waiting.has(pending) && !isAwaited) giveUp()
        this.#waiting.delete(pending)
      })
      this.#advance()
    })
  }

  /** A repeated ask comes and goes, and the controller finds nothing new. */
  #echo({ place, body }, current) {
    const reply = this.objects.put(place, patched(current, body))
    this.objects.put(place, current)
    return { reply }
  }

  #advance() {
    this.#cancelTimer?.()
    for (let entry; (entry = this.#entries[0]);) {
      const early = entry.at + this.#offset - this.clock.now()
      if (early > 0) return void (this.#cancelTimer = this.clock.after(early, () => this.#advance()))
      const pending = entry.write && [...this.#waiting].find(({ write }) => fits(entry, write))
      if (entry.write && !entry.isOptional && !pending) return
      this.#entries.shift()
      this.#offset += this.pause() - early
      if (pending) this.#pass(entry, pending)
      else if (entry.of) this.#release(entry)
      else if (entry.mark === 'cancel') this.onCancel()
      for (const { write, answer } of this.#waiting) {
        const refusal = refusalOf(write, this.objects.get(write.address))
        if (refusal) answer(refusal)
      }
    }
  }

  #pass(barrier, { write, answer }) {
    barrier.write.ids.forEach((id, index) => write.ids[index] && this.ids.set(id, write.ids[index]))
    if (write.hasAsk) this.#asked.add(write.place)
    if (barrier.changes) this.#release(this.#entries.shift())
    const { status, reply = this.objects.get(write.address) ?? { kind: 'Status', status: 'Success' } } =
      barrier
    answer({ status, reply })
  }

  #put({ of, object, isGone, number }) {
    const version = this.objects.put(of, object, isGone)
    this.versions.set(number, version.metadata.resourceVersion)
    return version
  }

  #release(entry) {
    this.#changedAt = this.clock.now()
    this.released.push(this.#put(entry))
    this.#releasedAt.set(this.released.at(-1), this.#changedAt)
  }
}

/** How often a client repeats an ask depends on timing, so only its first to each object is required. */
function withBarriers(entries) {
  const asked = new Set()
  return entries.map((entry) => {
    const write = entry.is === 'write' && describeWrite(entry.request, entry.body)
    if (!write || write.isReminder) return entry
    const isOptional = write.isAsk && asked.has(write.place)
    if (write.hasAsk) asked.add(write.place)
    return { ...entry, write, isOptional }
  })
}

function fits({ write: recorded, isOptional }, write) {
  return isOptional ? write.isAsk && write.place === recorded.place : write.text === recorded?.text
}
