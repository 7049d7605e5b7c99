import type { Exchange, ProxyOptions } from './api-proxy.js'
import type { Inputs } from './runner.js'

/** `key` is the method and path, without what differs between two runs of the same steps. */
export type Entry = { at: number; key: string } & (
  { type: 'write' } | { type: 'reply'; status: number; body: unknown } | { type: 'event'; body: unknown }
)

export interface Recording {
  inputs: Inputs
  startedAt: number
  /** The ids that the run made, in order. */
  ids: string[]
  entries: Entry[]
}

/** Fields that no recorded verdict rests on. */
const DULL = new Set(
  `fieldsV1 kubectl.kubernetes.io/last-applied-configuration lastTransitionTime lastUpdateTime firstTimestamp
  terminationMessagePath terminationMessagePolicy imagePullPolicy dnsPolicy schedulerName securityContext tolerations
  volumeMounts volumes enableServiceLinks preemptionPolicy priority serviceAccount serviceAccountName qosClass imageID
  terminationGracePeriodSeconds strategy revisionHistoryLimit progressDeadlineSeconds blockOwnerDeletion controller
  verbs singularName storageVersionHash categories reportingComponent reportingInstance eventTime size digest
  configDigest firstReconciled lastReconciledStatus totalReconciliations
  lastAttemptedConfigDigest observedPostRenderersDigest selector`.split(/\s+/),
)

/** A ConfigMap's managedFields tell when the values that Flux reads from it changed. */
function isDull(field: string, path: string): boolean {
  return DULL.has(field) || (field === 'managedFields' && !path.includes('/configmaps/'))
}

export function keyOfRequest(method: string, path: string): string {
  const url = new URL(path, 'https://api')
  for (const name of ['resourceVersion', 'timeoutSeconds', 'allowWatchBookmarks', 'limit', 'fieldManager'])
    url.searchParams.delete(name)
  return `${method} ${url.pathname}${decodeURIComponent(url.search)}`
}

/** Records what passes an API proxy. `scrub` takes this machine's paths out of the text. */
export function recorder(
  inputs: Inputs,
  scrub: (text: string) => string,
): ProxyOptions & { recording: Recording } {
  const recording: Recording = { inputs, startedAt: 0, ids: [], entries: [] }
  const partial = new Map<Exchange, string>()
  const stamp = ({ method, path }: Exchange): { at: number; key: string } => ({
    at: Date.now() - recording.startedAt,
    key: keyOfRequest(method, path),
  })
  const trimmed = (json: string, { path }: Exchange): unknown =>
    JSON.parse(scrub(json), (key, value: unknown) => (isDull(key, path) ? undefined : value))
  return {
    recording,
    onRequest(exchange) {
      recording.startedAt ||= Date.now()
      if (exchange.method === 'GET') return
      recording.entries.push({ ...stamp(exchange), type: 'write' })
      const id = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/.exec(exchange.body)?.[0]
      if (id && !recording.ids.includes(id)) recording.ids.push(id)
    },
    onChunk(exchange, status, chunk) {
      const all = (partial.get(exchange) ?? '') + chunk
      partial.set(exchange, all)
      if (exchange.isWatch && status === 200) {
        const lines = all.split('\n')
        partial.set(exchange, lines.pop() ?? '')
        for (const line of lines.filter((it) => !it.includes('"BOOKMARK"')))
          recording.entries.push({ ...stamp(exchange), type: 'event', body: trimmed(line, exchange) })
      } else if (chunk === '') {
        recording.entries.push({
          ...stamp(exchange),
          type: 'reply',
          status,
          body: all.startsWith('{') ? trimmed(all, exchange) : all,
        })
      }
    },
  }
}

/** One entry on each line, so that a new recording makes a readable diff. */
export function serialiseRecording({ entries, ...head }: Recording): string {
  return `${[head, ...entries].map((line) => JSON.stringify(line)).join('\n')}\n`
}

export function parseRecording(text: string): Recording {
  const [head, ...entries] = text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line) as unknown)
  return { ...(head as Recording), entries: entries as Entry[] }
}
