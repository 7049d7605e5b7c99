export interface ApiRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE'
  /** With any query, and percent-encoded. */
  path: string
  body?: string
  /** In place of `body`, for what is not text. */
  bytes?: Uint8Array
  contentType?: string
  accept?: string
}

export interface ApiResponse {
  status: number
  retryAfter?: string
  /** Where a redirect points. None is followed. */
  location?: string
  headers?: NodeJS.Dict<string | string[]>
  body: AsyncIterable<string>
}

/** One attempt at one request. Tests record and replay at this seam. */
export type Transport = (request: ApiRequest, signal: AbortSignal) => Promise<ApiResponse>

/** The words for what goes wrong with one kind of server. */
export interface Peer {
  /** As in "a route to the Kubernetes API". */
  name: string
  /** A sentence on what to check when its certificate is not trusted. */
  trustAdvice: string
  /** Turns its refusal into what the user should read. */
  explain: (code: number, message: string) => string
}

/** Why a request was given up: its connection sent nothing for too long. */
export class Silence extends Error {}
