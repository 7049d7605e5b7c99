import { omit } from 'es-toolkit/object'
import { isEqual } from 'es-toolkit/predicate'
import type { KubeObject } from '../../src/model/objects.js'
import { addressOf, ARGOCD, isDiscovery, placeOf } from './api-paths.js'
import type { Version } from './cluster-history.js'
import { detailsOf } from './details.js'
import { recordedId, type Entry, type Recording } from './format.js'
import type { Call, Capture, CapturedStep, Moment } from './recorder.js'
import { roleOfServerCall } from './server-calls.js'
import { insertGit, insertTrees, renumberTrees, type Placed } from './sightings.js'
import { isFurniture, trimmed } from './trim.js'

const UUID = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/g

/** Orders what a scenario showed into one timeline, and leaves out what no replay can see. */
export function pack(title: string, capture: Capture): Recording {
  const versions = inOrder(capture)
  const steps = capture.steps.filter(({ report }) => report)
  const made = new Set<Version>()
  const isDiffed = steps.some(({ setting }) => setting.inputs.operation === 'diff')
  const placed: Placed[] = [
    ...versions.map(({ at, resourceVersion: position, place: of, object, isGone }) => ({
      at,
      position,
      of,
      object: trimmed(object, isDiffed),
      ...(isGone && { isGone }),
    })),
    ...steps.flatMap((step, index) => entriesOf(step, index, versions, made, isDiffed)),
  ]
  placed.sort((a, b) => a.position - b.position || a.at - b.at)

  // A watch may have been late, but never early.
  let at = Infinity
  for (const entry of placed.toReversed()) entry.at = at = Math.min(at, entry.at)
  insertGit(
    placed,
    capture.refs,
    steps.map(({ git }) => git),
  )
  insertTrees(placed, capture.trees)
  const kept = visible(placed)
  renumberTrees(kept)

  const timeline = kept.map((it) => omit(it, ['position']) as Entry)
  const startedAt = timeline.find((entry) => 'mark' in entry)?.at ?? 0
  for (const entry of timeline) entry.at = Math.max(0, entry.at - startedAt)

  const recorded = steps.flatMap(({ setting, demands, report }) =>
    report ? [{ setting, result: report.result, demands, details: detailsOf(report) }] : [],
  )
  const runs = steps.flatMap((it, step) => it.runs.map((run) => ({ step, ...run })))
  const programs = { gitObjects: capture.gitObjects, runs: runs.length > 0 ? runs : undefined }
  return withPlainIds({ title, startedAt, steps: recorded, timeline, ...programs }, capture)
}

/** A new kind's watch starts late, so the replies to writes fill in what it missed. */
function inOrder({ versions, steps }: Capture): Version[] {
  const known = new Map(versions.map((version) => [version.resourceVersion, version]))
  for (const call of steps.flatMap(({ calls }) => calls)) {
    const { place, object } = written(call) ?? {}
    const resourceVersion = Number(object?.metadata.resourceVersion)
    if (place && object && call.method !== 'DELETE' && !known.has(resourceVersion))
      known.set(resourceVersion, { at: call.at, resourceVersion, place, object, isGone: false })
  }
  return [...known.values()]
    .filter((it) => !isFurniture(it))
    .sort((a, b) => a.resourceVersion - b.resourceVersion)
}

function written({
  method,
  path,
  status = 0,
  reply,
}: Call): { place: string; object?: KubeObject } | undefined {
  const address = addressOf(path)
  if (method === 'GET' || !address || address.query.has('dryRun') || status >= 300) return undefined
  const object = parsed(reply) as Partial<KubeObject> | undefined
  const name = address.name || object?.metadata?.name
  // A review is posted, but is no object.
  if (!name) return undefined
  return {
    place: placeOf({ ...address, name }),
    object: object?.kind && object.kind !== 'Status' ? (object as KubeObject) : undefined,
  }
}

function entriesOf(
  captured: CapturedStep,
  step: number,
  versions: Version[],
  made: Set<Version>,
  isDiffed: boolean,
): Placed[] {
  const { start, end, cancelledAt, calls } = captured as CapturedStep & { start: Moment; end: Moment }
  const [first, last] = [start.resourceVersion + 0.5, end.resourceVersion + 0.5]
  const since = versions.filter(({ resourceVersion }) => resourceVersion > first)
  const positionAt = (at: number): number =>
    Math.min(last, (since.find((it) => it.at >= at)?.resourceVersion ?? Infinity) - 0.25)

  const exchanged = calls.flatMap((call): Placed[] => {
    const { at, method, path, status } = call
    const common = {
      at,
      position: positionAt(at),
      step,
      request: `${method} ${path}`,
      body: parsed(call.body),
    }
    const reply = parsed(call.reply) as KubeObject | undefined
    const role = path.startsWith(ARGOCD) ? roleOfServerCall(call, common.body, reply) : roleOf(call)
    if (typeof role === 'object') {
      const version = since.find((it) => !made.has(it) && role.made(it))
      if (!version) return [{ ...common, is: 'write' }]
      made.add(version)
      return [{ ...common, position: version.resourceVersion - 0.05, is: 'write', changes: true }]
    }
    if (!role) return []
    return [
      {
        ...common,
        is: role === 'refused' ? 'write' : 'answer',
        status,
        headers: call.headers,
        reply: reply ? trimmed(reply, isDiffed) : call.reply,
      },
    ]
  })
  return [
    { at: start.at, position: first, step, mark: 'start' },
    ...exchanged,
    ...(cancelledAt
      ? [{ at: cancelledAt, position: positionAt(cancelledAt), step, mark: 'cancel' as const }]
      : []),
    { at: end.at, position: last, step, mark: 'end' },
  ]
}

function roleOf(call: Call): ReturnType<typeof roleOfServerCall> {
  const { method, path, status } = call
  const write = written(call)
  if (write) return { made: (it) => it.place === write.place && isMadeBy(call, write.object, it) }
  if (!status || isToldByState(call)) return undefined
  return method !== 'GET' && status >= 300 && !path.includes('dryRun=') ? 'refused' : 'answer'
}

function isMadeBy({ at, method }: Call, reply: KubeObject | undefined, version: Version): boolean {
  if (version.at < at) return false
  if (method === 'DELETE') return version.isGone || Boolean(version.object.metadata.deletionTimestamp)
  return version.resourceVersion === Number(reply?.metadata.resourceVersion)
}

/** The player works these out: objects, discovery, RBAC, conflicts and absences. */
function isToldByState({ method, path, status, reply }: Call): boolean {
  if (method === 'GET') return isDiscovery(path) || addressOf(path)?.subresource === ''
  if (status === 403 && / cannot \w+ resource /.test(reply)) return true
  if (path.includes('dryRun=')) return false
  return status === 409 || (status === 404 && method !== 'POST' && !path.includes('force=true'))
}

/** Between steps only the last version of each object matters, and nowhere does one that trimming left the same. */
function visible(placed: Placed[]): Placed[] {
  const timeline: Placed[] = []
  const unseen = new Map<string, Placed>()
  const latest = new Map<string, KubeObject | undefined>()
  let running = 0
  const keep = (entry: Placed): void => {
    if ('of' in entry) {
      const object = entry.isGone ? undefined : entry.object
      const previous = timeline.at(-1)
      if (isEqual(latest.get(entry.of), object) && !(previous && 'changes' in previous)) return
      latest.set(entry.of, object)
    }
    timeline.push(entry)
  }
  for (const entry of placed) {
    if ('of' in entry && running === 0) {
      unseen.set(entry.of, entry)
      continue
    }
    for (const change of unseen.values()) keep({ ...change, at: entry.at })
    unseen.clear()
    keep(entry)
    if ('mark' in entry) running += { start: 1, cancel: 0, end: -1 }[entry.mark]
  }
  return timeline
}

/** A UUID that a step wrote, and that is no object's uid, is one that it made up. */
function withPlainIds(recording: Recording, { steps, versions }: Capture): Recording {
  const calls = steps.flatMap((step) => step.calls)
  const objects = [...versions, ...calls.map(written)].map((it) => it?.object)
  const uids = new Set(objects.map((object) => object?.metadata.uid))
  const ids = [...new Set(calls.flatMap(({ body }) => body.match(UUID) ?? []))].filter((id) => !uids.has(id))
  const text = JSON.stringify(recording).replace(UUID, (id) =>
    ids.includes(id) ? recordedId(ids.indexOf(id)) : id,
  )
  return JSON.parse(text) as Recording
}

function parsed(text: string): unknown {
  try {
    return text.startsWith('{') ? JSON.parse(text) : undefined
  } catch {
    // A log, or a reply that the step did not wait for.
    return undefined
  }
}
