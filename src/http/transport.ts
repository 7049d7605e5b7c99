export interface ApiRequest {
  method: 'GET' | 'POST' | 'PATCH' | 'DELETE'
  path: string
  body?: string
  contentType?: string
  accept?: string
}

export interface ApiResponse {
  status: number
  retryAfter?: string
  body: AsyncIterable<string>
}

/** One attempt at one request. Tests record and replay at this seam. */
export type Transport = (request: ApiRequest, signal: AbortSignal) => Promise<ApiResponse>
