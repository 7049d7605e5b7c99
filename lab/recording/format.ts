import { isEqual, isPlainObject } from 'es-toolkit/predicate'
import type { KubeObject } from '../../src/model/objects.js'
import type { Result } from '../../src/model/report.js'
import type { Inputs } from '../runner.js'
import type { ProgramRun } from './programs.js'

export interface Rule {
  apiGroups: string[]
  resources: string[]
  verbs: string[]
  resourceNames?: string[]
}

/** What a step was given, besides the cluster. */
export interface Setting {
  /** Without the kubeconfig, and with stand-ins for tokens. */
  inputs: Inputs
  env?: NodeJS.ProcessEnv
  /** What GITHUB_EVENT_PATH held. */
  event?: unknown
  files?: Record<string, string>
  /** The state of the lab's GitHub. `readable` are the repositories that "source-token" reaches. */
  github?: { permissions: string[]; readable: string[]; pulls: unknown[] }
  /** For a step that reaches Argo CD through its server. */
  argocd?: { hasKubeconfig: boolean; mayReadSets: boolean }
  /** Of the commits that it makes, in seconds. */
  commitDate?: number
  /** Absent for the administrator. */
  user?: { name: string; rules: Record<string, Rule[]> }
}

/** Texts, or patterns between slashes, that the live scenario asserted. */
export interface Demands {
  message: string[]
  log: string[]
}

export interface RecordedStep {
  setting: Setting
  result: Result
  demands: Demands
  /** The only part that `ACCEPT=1` rewrites. */
  details: string[]
}

/** A new version of the object at a place. */
export interface Change {
  of: string
  object: KubeObject
  isGone?: true
}

/** A state of something outside Kubernetes, and when it began. */
export interface Sighting<T> extends Change {
  at: number
  object: KubeObject & T
}

/** By name: the type, and the content as `git cat-file -p` prints it. */
export type GitObjects = Record<string, [type: string, content: string | { base64: string }]>

export interface Exchanged {
  step: number
  /** The method and the path, or `READ` or `PUSH` and a repository. */
  request: string
  body?: unknown
  status?: number
  reply?: unknown
  /** Those of gRPC. */
  headers?: Record<string, unknown>
}

export type Entry = { at: number } & (
  | Change
  | { step: number; mark: 'start' | 'cancel' | 'end' }
  /** With `changes`, the next entry is the version that it made. */
  | (Exchanged & { is: 'write'; changes?: true })
  /** What cannot be told from the objects: a log, a dry run, a render by Argo CD, or a denial. */
  | (Exchanged & { is: 'answer' })
)

export interface Recording {
  title: string
  startedAt: number
  steps: RecordedStep[]
  timeline: Entry[]
  gitObjects?: GitObjects
  runs?: (ProgramRun & { step: number })[]
}

/** What a recording has in place of the token that an input gave. */
export function standInFor(input: string): string {
  return `stand-in-for-${input}`
}

/** Stands for the n-th id that a recorded step made up. */
export function recordedId(n: number): string {
  return `dddddddd-0000-4000-8000-${String(n).padStart(12, '0')}`
}

/** JSON, with a line for each detail and each entry, so that a diff can be read. */
export function serialise({ title, startedAt, steps, timeline, gitObjects, runs }: Recording): string {
  const json = JSON.stringify
  const list = (items: string[]): string => `[\n${items.join(',\n')}\n]`
  const stepText = ({ details, ...rest }: RecordedStep): string =>
    `${json(rest).slice(0, -1)},"details":${list(details.map((line) => `  ${json(line)}`))}}`
  const bases = new Bases()
  const entryText = (entry: Entry): string =>
    json(
      'of' in entry
        ? {
            ...entry,
            object: delta(
              bases.swap(entry.of, () => entry.object),
              entry.object,
            ),
          }
        : entry,
    )
  const head = json({ title, startedAt }).slice(0, -1)
  const objectLines = Object.entries(gitObjects ?? {}).map(([name, it]) => `${json(name)}:${json(it)}`)
  const parts = [
    head,
    `"steps":${list(steps.map(stepText))}`,
    `"timeline":${list(timeline.map(entryText))}`,
    ...(gitObjects ? [`"gitObjects":{\n${objectLines.join(',\n')}\n}`] : []),
    ...(runs ? [`"runs":${list(runs.map((it) => json(it)))}`] : []),
  ]
  return `${parts.join(',\n')}}\n`
}

export function parse(text: string): Recording {
  const recording = JSON.parse(text) as Recording
  const bases = new Bases()
  for (const entry of recording.timeline)
    if ('of' in entry)
      bases.swap(entry.of, (base) => (entry.object = patched(base, entry.object) as KubeObject))
  return recording
}

/** A version is stored as its difference from the one before, or else from the latest object of its kind. */
class Bases {
  readonly #latest = new Map<string, KubeObject>()

  swap(place: string, next: (base?: KubeObject) => KubeObject): KubeObject | undefined {
    const [resource = ''] = place.split('/')
    const base = this.#latest.get(place) ?? this.#latest.get(resource)
    const object = next(base)
    this.#latest.set(place, object).set(resource, object)
    return base
  }
}

type Fields = Record<string, unknown>

/** A merge patch, except that a list is patched by index, with its new length under `#`. */
function delta(before: unknown, after: unknown): unknown {
  const areLists = Array.isArray(before) && Array.isArray(after)
  if (!areLists && !(isPlainObject(before) && isPlainObject(after))) return after
  const [old, next] = [before as Fields, after as Fields]
  const patch: Fields = areLists ? { '#': after.length } : {}
  for (const key of Object.keys(areLists ? next : { ...old, ...next }))
    if (!isEqual(old[key], next[key])) patch[key] = key in next ? delta(old[key], next[key]) : null
  return patch
}

export function patched(before: unknown, patch: unknown): unknown {
  if (!isPlainObject(patch)) return patch
  const { '#': length, ...changes } = patch as Fields
  if (typeof length === 'number')
    return Array.from({ length }, (_, index) => {
      const item = (before as unknown[])[index]
      return index in changes ? patched(item, changes[index]) : item
    })
  const after: Fields = isPlainObject(before) ? { ...before } : {}
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) delete after[key]
    else after[key] = patched(after[key], value)
  }
  return after
}
