import { fieldsOf, listOf, textOf, type Fields, type Sign } from './sign.js'
import {
  fallsShort,
  namesFault,
  phraseOf,
  tellsOfAnyWork,
  tellsOfFailure,
  tellsOfSuccess,
} from './vocabulary.js'

const MOST_DEPTH = 2
const MAIN_STATE = /^(phase|state|status|health)$/i
const OTHER_STATE = /^(?!desired|target|last|previous)\w*(Phase|State|Status|Health)$|^(compliant|result)$/
const ABOUT_THE_PAST = /\b(conditions|history|previous|recent|past|events)\b/
/** Kinds for which Running is not the goal. */
const RUNS_ONCE = /^(?!.*(Cron|Schedule|Session)).*(Run|Job|Task|Build|Backup|Restore|Migration|Experiment)$/

/** `phase`, `state`, `health` and the like. Those of parts, such as `jobStatus.state`, count where the whole has none. */
export function stateSigns(status: Fields, kind: string): Sign[] {
  const read = (fields: Fields, names: RegExp, path = ''): Sign[] =>
    Object.entries(fields).flatMap(([name, value]) => {
      if (!names.test(name)) return []
      if (typeof value !== 'string') return path ? [] : firstOf(fieldsOf(value), `${name}.`)
      const said = toneOfState(phraseOf(value), RUNS_ONCE.test(kind))
      const detail = said === 'good' ? '' : textOf(fields.message) || textOf(fields.reason)
      const tone = said !== 'busy' && tellsOfFailure(phraseOf(detail)) ? 'bad' : said
      return tone ? { tone, text: `its ${path}${name} is ${value}${detail && `: ${detail}`}` } : []
    })
  const firstOf = (fields: Fields, path = ''): Sign[] => {
    const main = read(fields, MAIN_STATE, path)
    return main.length > 0 ? main : read(fields, OTHER_STATE, path)
  }
  return firstOf(status)
}

/** For a status that says nothing of the whole: the states of its parts, such as one for each controller or replica. */
export function partSigns(status: Fields, kind: string, depth = 1): Sign[] {
  return Object.entries(status).flatMap(([name, value]) => {
    if (ABOUT_THE_PAST.test(phraseOf(name))) return []
    return [value].flat().flatMap((part) => {
      const signs = stateSigns(fieldsOf(part), kind)
      return signs.length > 0 || depth >= MOST_DEPTH ? signs : partSigns(fieldsOf(part), kind, depth + 1)
    })
  })
}

/** Conditions that are neither true nor false are a log of states, and the last is the present one. */
export function logSigns({ conditions }: Fields, kind: string): Sign[] {
  const { type, state = type, status, message } = listOf(conditions).at(-1) ?? {}
  return status === undefined ? stateSigns({ state, message }, kind) : []
}

function toneOfState(phrase: string, runsOnce: boolean): Sign['tone'] | undefined {
  if (namesFault(phrase) || /\bwarn(ing)?$/.test(phrase)) return 'bad'
  if (tellsOfAnyWork(phrase) || (runsOnce && phrase === 'running')) return 'busy'
  if (fallsShort(phrase) || phrase === 'unknown') return 'short'
  return tellsOfSuccess(phrase) ? 'good' : undefined
}

/** `ready: true`, and an error that stands by itself. */
export function flagSigns(status: Fields): Sign[] {
  return Object.entries(status).flatMap(([name, value]): Sign | [] => {
    if (/^(ready|readyToUse|healthy|available)$/.test(name) && typeof value === 'boolean')
      return { tone: value ? 'good' : 'short', text: `its status has ${name}: ${value}` }
    if (/^(pass(ed)?|success|valid)$/.test(name) && typeof value === 'boolean')
      return { tone: value ? 'good' : 'unmet', text: `its status has ${name}: ${value}` }
    if (!/^(errors?|(err|error|failure)(Msg|Message|Reason))$/.test(name)) return []
    const [first] = [value].flat()
    const text = textOf(first) || textOf(fieldsOf(first).message)
    return text && !/^(none|<?nil>?)$/i.test(text) ? { tone: 'bad', text } : []
  })
}

/** Counts named as those of a Deployment or a DaemonSet. */
export function countSigns(spec: Fields, status: Fields): Sign[] {
  const first = (...values: unknown[]): number | undefined => values.find((it) => typeof it === 'number')
  const desired = first(
    status.desiredReplicas,
    status.desiredNumberScheduled,
    status.expectedMachines,
    spec.replicas,
    status.replicas,
  )
  const ready = first(
    status.availableReplicas,
    status.readyReplicas,
    status.numberReady,
    status.currentHealthy,
    status.updatedReadyReplicas,
  )
  const updated = first(status.updatedReplicas, status.updatedNumberScheduled)
  // A count of zero is often left out, so the others show that it is kept.
  if (desired === undefined || (ready ?? updated) === undefined) return []
  const isPartitioned = JSON.stringify(spec.updateStrategy ?? {}).includes('"partition"')
  if (updated !== undefined && updated < desired && !isPartitioned)
    return [{ tone: 'short', text: `${updated} of ${desired} replicas are updated` }]
  const text = `${ready ?? 0} of ${desired} replicas are ready`
  return [{ tone: (ready ?? 0) < desired ? 'short' : 'good', text }]
}
