import { Readable } from 'node:stream'
import { text } from 'node:stream/consumers'
import type { ApiResponse } from '../http/transport.js'

export const GRPC_WEB = 'application/grpc-web+proto'
const UNAUTHENTICATED = 16

/** The outcome of a gRPC call, as the REST API would give it. The answer's content is dropped. */
export async function outcomeOf(response: ApiResponse): Promise<ApiResponse> {
  const body = await text(response.body)
  // They end the body, unless there is no other content.
  const trailer = (name: string): string | undefined =>
    response.headers?.[name]?.toString() ??
    [...body.matchAll(new RegExp(`${name}: ?(.*)\r\n`, 'g'))].at(-1)?.[1]
  const code = Number(trailer('grpc-status') ?? NaN)
  const message = decodeURIComponent(trailer('grpc-message') ?? '')
  const status = code === 0 ? 200 : code === UNAUTHENTICATED ? 401 : 400
  return { status, body: Readable.from([JSON.stringify(Number.isNaN(code) ? {} : { code, message })]) }
}
