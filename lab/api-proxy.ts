import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http'
import { Agent, createServer, request as send } from 'node:https'
import { buffer } from 'node:stream/consumers'
import { setTimeout } from 'node:timers/promises'
import { kubeconfigFor } from './admin.js'
import type { LabInfo } from './lab.js'
import { listen, LOOPBACK } from './loopback.js'

export interface Exchange {
  method: string
  path: string
  /** `onRequest` may change them. */
  headers: IncomingHttpHeaders
  body: string
  bytes: Buffer
  isWatch: boolean
}

/** `stall` passes the request on, but never answers. `lost-reply` passes it on, then resets. */
export type Fault = 'reset' | 'stall' | 'lost-reply' | 'throttle' | 'unavailable' | 'error' | 'gone' | 'cut'

export interface ProxyOptions {
  faultFor?: (exchange: Exchange) => Fault | undefined
  /** Sees each answer, chunk by chunk, with an empty last one. Returning false withholds the chunk. */
  onChunk?: (
    exchange: Exchange,
    status: number,
    chunk: string,
    headers: IncomingHttpHeaders,
  ) => boolean | void
  /** The request waits for what this returns. */
  onRequest?: (exchange: Exchange) => unknown
  /** Added to each request, as a round trip. */
  delayMs?: number
  /** How long to hold back the answer, once the server has acted. */
  replyDelayMs?: (exchange: Exchange) => number
  /** Serves the API under this path. */
  prefix?: string
}

export interface ApiProxy {
  server: string
  kubeconfig: string
  exchanges: Exchange[]
  close(): void
}

const REFUSALS: Partial<Record<Fault, number>> = { throttle: 429, unavailable: 503, error: 500 }
const CUT_AFTER_MS = 300

/** Stands between a client and the lab's API server, to count, record, delay or break requests. */
export async function startApiProxy(
  lab: LabInfo,
  options: ProxyOptions = {},
  token = lab.token,
): Promise<ApiProxy> {
  const { prefix = '' } = options
  const agent = new Agent({ keepAlive: true, ca: lab.authority.cert })
  const exchanges: Exchange[] = []
  const server = createServer(lab.authority, (request, response) => {
    const relay = async (): Promise<void> => {
      const { method = '', url = '', headers } = request
      if (!url.startsWith(prefix)) return void response.writeHead(404).end()
      const body = await buffer(request)
      const exchange = {
        method,
        path: url.slice(prefix.length),
        headers,
        body: body.toString(),
        bytes: body,
        isWatch: /watch=true|\/api\/v1\/stream\//.test(url),
      }
      exchanges.push(exchange)
      await options.onRequest?.(exchange)
      if (options.delayMs) await setTimeout(options.delayMs)
      const fault = options.faultFor?.(exchange)
      if (answerInstead(fault, response)) return

      const reply = (answer: IncomingMessage): void => {
        const status = answer.statusCode ?? 0
        if (fault === 'lost-reply') return void response.destroy()
        if (fault === 'stall') return void answer.resume()
        response.writeHead(status, answer.headers).flushHeaders()
        if (fault === 'cut') void setTimeout(CUT_AFTER_MS).then(() => response.destroy())
        const isPassed = (chunk: string): boolean =>
          options.onChunk?.(exchange, status, chunk, answer.headers) !== false
        if (!options.onChunk) return void answer.pipe(response)
        answer
          .setEncoding('utf8')
          .on('data', (chunk: string) => isPassed(chunk) && response.write(chunk))
          .on('end', () => isPassed('') && response.end())
      }
      const relayed = { method, agent, headers: { ...headers, 'accept-encoding': 'identity' } }
      const upstream = send(lab.server + exchange.path, relayed, (answer) => {
        answer.on('error', () => response.destroy())
        const lateMs = options.replyDelayMs?.(exchange)
        if (lateMs) void setTimeout(lateMs).then(() => reply(answer))
        else reply(answer)
      })
      upstream.on('error', () => response.destroy()).end(body)
      response.on('close', () => response.writableFinished || upstream.destroy())
    }
    relay().catch(() => response.destroy())
  })
  server.keepAliveTimeout = 60_000
  const cluster = {
    server: `https://${LOOPBACK}:${await listen(server)}${prefix}`,
    'certificate-authority-data': Buffer.from(lab.authority.cert).toString('base64'),
  }
  return {
    server: cluster.server,
    kubeconfig: JSON.stringify(kubeconfigFor(cluster, { token })),
    exchanges,
    close() {
      server.close().closeAllConnections()
      agent.destroy()
    },
  }
}

function answerInstead(fault: Fault | undefined, response: ServerResponse): boolean {
  const code = fault && REFUSALS[fault]
  if (fault === 'reset') response.destroy()
  else if (fault === 'gone')
    response.end(
      `${JSON.stringify({ type: 'ERROR', object: { code: 410, message: 'too old resource version' } })}\n`,
    )
  else if (code)
    response
      .writeHead(code, code === 429 ? { 'retry-after': '1' } : {})
      .end(JSON.stringify({ code, message: 'injected fault' }))
  else return false
  return true
}
