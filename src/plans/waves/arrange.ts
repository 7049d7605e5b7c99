import { chunk, uniqBy } from 'es-toolkit/array'
import picomatch from 'picomatch'
import { Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import { EVERY_NAME, type TargetInput, type WaveEntry } from '../../model/inputs.js'
import { isKind } from '../../model/kinds.js'
import { describe, groupKind, nameAndPlace, type Ref } from '../../model/objects.js'
import type { Request } from '../../model/request.js'
import { refuseLongBakes, type Wave } from '../../model/waves.js'
import type { Task } from '../../target/task.js'
import type { Found } from '../selection/places.js'
import { listTargets } from '../selection/resolve.js'

/** The targets of one wave. */
export interface Batch {
  wave?: Wave
  refs: Found[]
}

/** Whether a target has the labels. Undefined if its place could not be asked. */
type HasLabels = (selector: string, ref: Found) => boolean | undefined

/** Sorts the step's targets into its `waves`. Without that input, they are one batch. */
export async function arrange(task: Task, request: Request, found: Found[]): Promise<Batch[]> {
  const { selection, settings, isDryRun } = request
  if (selection.waves.length === 0 || found.length === 0) return [{ refs: found }]
  const hasLabels = await labelsOf(task, request, found)
  const batches = batchesOf(selection.waves, found, hasLabels, settings.ifNoTargets === 'succeed')
  refuseLongBakes(
    batches.map(({ wave }) => wave),
    settings.timeout,
  )
  // A dry run has nothing to protect the later waves from.
  if (isDryRun) for (const { wave } of batches) wave.budget.tolerate = Infinity
  return batches
}

export function batchesOf(
  entries: readonly WaveEntry[],
  found: readonly Found[],
  hasLabels: HasLabels,
  allowsEmpty = false,
): Required<Batch>[] {
  const members = new Map(entries.map((entry) => [entry, [] as Found[]]))
  const isEmpty = (entry: WaveEntry): boolean => members.get(entry)?.length === 0
  const [left, open] = [[] as Found[], new Set<WaveEntry>()]
  // What is in doubt comes last, and goes to the last entry that may have it, unless one has nothing else.
  for (const ref of found.toSorted((a, b) => Number(Boolean(a.failure)) - Number(Boolean(b.failure)))) {
    const answers = entries.map((entry) => matches(entry, ref, hasLabels))
    const sure = answers.includes(true) ? answers.indexOf(true) : entries.length
    const candidates = entries.filter((_, index) => index <= sure && answers[index] !== false)
    const entry = candidates.find(isEmpty) ?? candidates.at(-1)
    for (const it of candidates) open.add(it)
    ;((entry && members.get(entry)) ?? left).push(ref)
  }
  if (left.length > 0)
    throw new Refusal(
      `"waves" has no entry for ${joinNames(left.map(describe))}. An entry with neither "targets" nor "selector" takes all that are left.`,
    )
  for (const [index, entry] of allowsEmpty ? [] : entries.entries()) refuseIdle(entry, index, found, open)

  let number = 0
  return [...members].flatMap(([{ size, bake, tolerate }, refs]) => {
    const most = !size
      ? refs.length
      : 'count' in size
        ? size.count
        : Math.ceil((refs.length * size.percent) / 100)
    const budget = { tolerate }
    return chunk(refs.toSorted(byName), Math.max(1, most)).map((own) => ({
      wave: { number: ++number, bake, budget },
      refs: own,
    }))
  })
}

/** A slip in a name would move its target to a later wave, or out of one that is meant to guard the rest. */
function refuseIdle(entry: WaveEntry, index: number, found: readonly Found[], open: Set<WaveEntry>): void {
  const all = joinNames(found.map(nameAndPlace), 10)
  const stray = entry.targets.find((it) => found.every((ref) => isNamed(it, ref) === false))
  if (stray)
    throw new Refusal(
      `"waves" names ${nameAndPlace(stray)} in entry ${index + 1}, which is none of the step's targets: ${all}.`,
    )
  if (!open.has(entry))
    throw new Refusal(
      `Entry ${index + 1} of "waves" matches none of the targets${index > 0 ? ' that the entries before it leave' : ''}. The step has ${all}.`,
    )
}

/** Undefined if it cannot be told. */
function matches({ targets, selector }: WaveEntry, ref: Found, hasLabels: HasLabels): boolean | undefined {
  if (targets.length === 0 && !selector) return true
  const answers = [...targets.map((it) => isNamed(it, ref)), selector ? hasLabels(selector, ref) : false]
  return answers.includes(true) || (answers.includes(undefined) ? undefined : false)
}

function isNamed({ kind, namespace, name, place }: TargetInput, ref: Ref): boolean | undefined {
  if (place && place !== ref.place && !picomatch.isMatch(ref.place ?? '', place, { bash: true })) return false
  if (name === EVERY_NAME) return true
  if (ref.name === EVERY_NAME) return undefined
  return name === ref.name && (!kind || isKind(ref, kind)) && (namespace ?? ref.namespace) === ref.namespace
}

function byName(a: Ref, b: Ref): number {
  const [one, other] = [a, b].map(({ name, place, namespace }) => `${name} ${place} ${namespace}`) as [
    string,
    string,
  ]
  return one < other ? -1 : Number(one > other)
}

/** The API that has the targets judges each selector, so that it means what it does everywhere else. */
async function labelsOf(task: Task, { selection }: Request, found: readonly Found[]): Promise<HasLabels> {
  const scopeOf = (ref: Ref): string => `${ref.place} ${groupKind(ref)} ${ref.namespace}`
  const scopes = uniqBy(
    found.filter(({ failure }) => !failure),
    scopeOf,
  )
  const asking = selection.waves.flatMap(({ selector }) =>
    (selector ? scopes : []).map(async (ref) => {
      const { group, kind, namespace } = ref
      const own = await listTargets(task.beside(ref), {
        ...selection,
        kind: { group, kind },
        namespace,
        selector,
      })
      return own.map(({ name }) => `${selector} ${scopeOf(ref)} ${name}`)
    }),
  )
  const labelled = new Set((await Promise.all(asking)).flat())
  return (selector, ref) =>
    ref.failure ? undefined : labelled.has(`${selector} ${scopeOf(ref)} ${ref.name}`)
}
