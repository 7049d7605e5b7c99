import pLimit from 'p-limit'
import { sleep, type Clock } from '../../base/clock.js'
import { codeOf, messageOf, Refusal } from '../../base/errors.js'
import { FINISHED, lifetime } from '../../base/lifetime.js'
import { ApiError, hasStatus } from './api-error.js'
import { Silence, type ApiRequest, type Peer, type Transport } from './transport.js'

export const MOST_REQUESTS = 32

const FIRST_SILENCE_MS = 10_000
/** How long to keep trying: a server that never answered, and one that went away. */
const PATIENCE_MS = { unreached: 15_000, lost: 120_000 }
/** Nothing but 500s for this long is a fault that will stay, such as a broken admission webhook. */
const ERRING_MS = 30_000
/** A server that has just restarted refuses and misses things until its caches fill. */
const WARM_UP_MS = 5_000
const HOPELESS = /^(ENOTFOUND|EPROTO|ERR_INVALID|ERR_TLS|ERR_SSL|CERT_|UNABLE_TO|DEPTH_ZERO|SELF_SIGNED)/

/** Requests with a bound on concurrency, a limit on silence, and retries. */
export class Api {
  /** Why a request is being repeated, for a deadline that comes before the request gives up. */
  setback?: string
  readonly #limit = pLimit(MOST_REQUESTS)
  #reached = false
  #refusedAt = -Infinity

  constructor(
    readonly server: string,
    private readonly transport: Transport,
    readonly clock: Clock,
    private readonly peer: Peer,
    /** Sees every object that the server sends, so that its secrets are known before any text can quote them. */
    readonly onRead: (value: unknown) => void = () => {},
  ) {}

  async json<T>(request: ApiRequest, signal: AbortSignal): Promise<T> {
    const text = await this.text(request, signal)
    try {
      const value = JSON.parse(text) as T
      this.onRead(value)
      return value
    } catch {
      throw new Refusal(`${this.server} did not answer with JSON. Is it ${this.peer.name}?`)
    }
  }

  /** A request that is not safe to repeat gives `retry` as a function: the answer, if an earlier attempt took effect. */
  async text(
    request: ApiRequest,
    signal: AbortSignal,
    retry: boolean | (() => Promise<string | undefined>) = true,
  ): Promise<string> {
    let failingSince: number | undefined
    let erringSince: number | undefined
    for (let attempt = 0; ; attempt++) {
      try {
        return await this.#limit(async () => {
          let text = ''
          // Admission webhooks can be slow, so each attempt waits longer than the last.
          await this.stream(
            request,
            FIRST_SILENCE_MS * Math.min(attempt + 1, 4),
            signal,
            (chunk) => (text += chunk),
          )
          if (attempt > 0) this.setback = undefined
          return text
        })
      } catch (error) {
        signal.throwIfAborted()
        const now = this.clock.now()
        failingSince ??= now
        erringSince = hasStatus(error, 500) ? (erringSince ?? now) : undefined
        const isLasting =
          now - failingSince >= this.#patience(error) || now - (erringSince ?? now) >= ERRING_MS
        if (attempt > 0) this.setback = undefined
        if (!retry || isLasting) throw this.#explain(error)
        this.setback = messageOf(error) || codeOf(error)
        await sleep(this.clock, backoff(attempt, error), signal)
      }
      const landed = retry === true ? undefined : await retry()
      if (landed === undefined) continue
      this.setback = undefined
      return landed
    }
  }

  /** One attempt, outside the bound: a watch would hold its place for ever. */
  async stream(
    request: ApiRequest,
    silenceMs: number,
    signal: AbortSignal,
    onChunk: (chunk: string) => void,
  ): Promise<void> {
    signal.throwIfAborted()
    const attempt = lifetime(signal)
    const giveUp = (): void => attempt.abort(new Silence(`no answer for ${silenceMs / 1000}s`))
    let cancel = this.clock.after(silenceMs, giveUp)
    try {
      const response = await this.transport(request, attempt.signal)
      this.#reached = true
      let refusal = ''
      for await (const chunk of response.body) {
        cancel()
        cancel = this.clock.after(silenceMs, giveUp)
        if (response.status < 300) onChunk(chunk)
        else refusal += chunk
      }
      attempt.signal.throwIfAborted()
      if (response.status >= 300)
        throw ApiError.from(response.status, refusal, response.retryAfter, this.peer.explain)
    } catch (error) {
      if (codeOf(error) === 'ECONNREFUSED') this.#refusedAt = this.clock.now()
      throw error
    } finally {
      cancel()
      attempt.abort(FINISHED)
    }
  }

  #patience(error: unknown): number {
    if (error instanceof Refusal || HOPELESS.test(codeOf(error) ?? '')) return 0
    if (!(error instanceof ApiError)) return this.#reached ? PATIENCE_MS.lost : PATIENCE_MS.unreached
    const warmingUp = this.clock.now() - this.#refusedAt < WARM_UP_MS
    if (warmingUp && (error.code === 401 || error.code === 403 || error.isUnknownPath))
      return PATIENCE_MS.lost
    return error.isTransient ? PATIENCE_MS.lost : 0
  }

  #explain(error: unknown): unknown {
    if (error instanceof ApiError || error instanceof Refusal) return error
    const advice = /CERT|SIGNED|UNABLE_TO/.test(codeOf(error) ?? '')
      ? this.peer.trustAdvice
      : `The runner needs a route to ${this.peer.name}.`
    // Node's own advice is a flag that a workflow cannot pass.
    const cause = messageOf(error).replace(/; if the root CA is installed locally.*/, '')
    return new Refusal(`Cannot reach ${this.server}: ${cause || codeOf(error)}. ${advice}`)
  }
}

export function backoff(attempt: number, error?: unknown): number {
  const asked = error instanceof ApiError ? error.retryAfterMs : undefined
  return asked || Math.min(100 * 2 ** attempt, 2_000)
}
