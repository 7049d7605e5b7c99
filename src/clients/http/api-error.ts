import { clip } from '../../base/text.js'
import type { Peer } from './transport.js'

export interface Status {
  code?: number
  reason?: string
  message?: string
  details?: { name?: string; causes?: { field?: string; message?: string }[] }
}

export class ApiError extends Error {
  constructor(
    readonly code: number,
    readonly status: Status,
    readonly retryAfterMs?: number,
    explain: Peer['explain'] = (_, message) => message,
  ) {
    super(explain(code, status.message ?? `The server answered with status ${code}`))
  }

  static from(code: number, body: string, retryAfter?: string, explain?: Peer['explain']): ApiError {
    const seconds = Number(retryAfter)
    return new ApiError(
      code,
      parseStatus(body),
      Number.isFinite(seconds) ? seconds * 1000 : undefined,
      explain,
    )
  }

  get isTransient(): boolean {
    // Server-side apply reports a manifest that does not fit its schema as a 500.
    if (/failed to create (typed|manager)|failed to convert new object/.test(this.message)) return false
    return this.code === 429 || (this.code >= 500 && this.code !== 501)
  }

  /** Not an object that is absent, but a path that nothing serves. */
  get isUnknownPath(): boolean {
    return this.code === 404 && !this.status.details?.name
  }
}

export function hasStatus(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code)
}

/** For `.catch`: gives undefined for these statuses, and throws anything else again. */
export function tolerate(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (hasStatus(error, ...codes)) return undefined
    throw error
  }
}

function parseStatus(body: string): Status {
  try {
    return (JSON.parse(body) as Status | null) ?? {}
  } catch {
    // A proxy or load balancer answered.
    return { message: clip(body.trim(), 200) || undefined }
  }
}
