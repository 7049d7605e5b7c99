import { uniqBy } from 'es-toolkit/array'
import { explained } from '../../health.js'
import { fieldsOf, isBehind, listOf, STALE, textOf, type Fields, type Sign } from './sign.js'
import {
  isNegated,
  namesFault,
  phraseOf,
  tellsOfAnyWork,
  tellsOfFailure,
  tellsOfSuccess,
  tellsOfWork,
} from './vocabulary.js'

interface Condition {
  /** As a phrase. */
  type: string
  holds: boolean | undefined
  reason: string
  message: string
  severity: string
  observedGeneration: unknown
  text: string
}

/** Conditions that sum up the others, best first. */
const SUMMARIES = ['ready', 'available', 'healthy', 'succeeded']
/** These count beside a summary too: a resource can stay Ready while its controller cannot apply a change. */
const ABOUT_THE_SPEC =
  /^(synced|reconciled|accepted|admitted|programmed|resolved refs|valid|healthy|installed)$/
/** False is an answer here, not a stage on the way. */
const VERDICTS = /\b(accepted|admitted|resolved refs|valid|healthy|success(ful)?|succeeded|compliant)$/
const ABOUT_PODS = /\b(pods?|replicas?|endpoints?)\b/
const ABOUT_A_ROLLOUT = /\bminimum availability$/
const AWAITS_A_PART = /(?<!not) (not ready|running)$/
/** Stages before readiness, which some controllers never clear. */
const BEFORE_READY = /^(initiali[sz]ing|creating|provisioning|starting|pending)$/
const MOST_DEPTH = 3

/** The status's own conditions and, unless one of them sums it up, those nested in it, such as a route's for each parent. */
export function conditionSigns(status: Fields, generation: number | undefined, depth = 0): Sign[] {
  const conditions = conditionsIn(status)
  const summary = SUMMARIES.map((type) => conditions.find((it) => it.type === type)).find(Boolean)
  // Nobody checks on what is paused, so its health stays unknown.
  const isPaused = conditions.some(({ type, holds }) => holds && /\bpaused$/.test(type))
  const counted = conditions
    .filter((it) => it === summary || !summary || countsBeside(summary, it))
    .filter((it) => it === summary || !isPaused || it.holds !== undefined)
  const own = counted
    .toSorted((a, b) => Number(b === summary) - Number(a === summary))
    .flatMap((condition) => {
      const sign = signOf(condition, condition === summary)
      return sign && isBehind(condition.observedGeneration, generation) ? STALE : (sign ?? [])
    })
  if (summary || depth >= MOST_DEPTH) return own
  const parts = Object.values(status).flat().map(fieldsOf)
  return [...own, ...parts.flatMap((part) => conditionSigns(part, generation, depth + 1))]
}

/** Ready, about this very spec, or with every other condition in agreement. */
export function isReady(status: Fields, generation: number | undefined): boolean {
  const conditions = conditionsIn(status)
  const ready = conditions.find(({ type }) => type === 'ready')
  if (!ready?.holds) return false
  return ready.observedGeneration === (generation ?? 0) || conditions.every(({ holds }) => holds)
}

/** The controller knows best how many replicas are enough. */
export function vouchesForReplicas(status: Fields): boolean {
  return conditionsIn(status).some(({ type, holds }) => holds && /^(all )?replicas ready$/.test(type))
}

/** Some controllers append to the list as to a log. There the last of a type counts, and Ready closes what came before. */
function conditionsIn({ conditions }: Fields): Condition[] {
  const all = listOf(conditions).flatMap((fields) =>
    fields.status === undefined ? [] : conditionFrom(fields),
  )
  const topic = ({ type, holds }: Condition): string => (holds && deniesReadiness(type) ? 'ready' : type)
  const latest = uniqBy(all.toReversed(), topic).toReversed()
  const isLog = latest.length < all.length
  const closing = isLog ? latest.findIndex(({ type, holds }) => holds && type === 'ready') : -1
  return latest.slice(Math.max(0, closing))
}

function conditionFrom(fields: Fields): Condition {
  const [type, reason, message] = [textOf(fields.type), textOf(fields.reason), textOf(fields.message)]
  const status = String(fields.status)
  return {
    type: phraseOf(type),
    holds: /^(true|false)$/i.test(status) ? /^true$/i.test(status) : undefined,
    reason: phraseOf(reason),
    message: phraseOf(message),
    severity: textOf(fields.severity),
    observedGeneration: fields.observedGeneration,
    text: explained(
      { reason: message && tellsOfSuccess(phraseOf(reason)) ? '' : reason, message },
      `${type} is ${status}`,
    ),
  }
}

function deniesReadiness(type: string): boolean {
  return /^(not|partially) (ready|available)$|^un(ready|available)$/.test(type)
}

/** A summary outranks the conditions of parts and options, which are often false for good. */
function countsBeside(summary: Condition, { type }: Condition): boolean {
  return !summary.holds || ABOUT_THE_SPEC.test(type) || !(tellsOfSuccess(type) || BEFORE_READY.test(type))
}

function signOf(condition: Condition, isSummary: boolean): Sign | undefined {
  const tone = toneOf(condition, isSummary)
  return tone && { tone, text: condition.text }
}

function toneOf(condition: Condition, isSummary: boolean): Sign['tone'] | undefined {
  const { type, holds, reason, message } = condition
  if (deniesReadiness(type)) return holds ? whyNot(condition, true) : undefined
  if (namesFault(type)) return holds && !isReassuring(condition) ? 'bad' : undefined
  if (isNegated(type)) return undefined
  if (tellsOfWork(type) && !tellsOfSuccess(type)) {
    if (holds === undefined) return type === 'progressing' ? 'short' : undefined
    // A Deployment, and all that copy it, stays Progressing once it is done, and stops when it gives up.
    if (holds) return tellsOfSuccess(reason) && !/\b(created|running)$/.test(reason) ? undefined : 'busy'
    return type === 'progressing' && tellsOfFailure(reason) ? 'bad' : undefined
  }
  if (!tellsOfSuccess(type)) return holds === false && tellsOfFailure(reason) ? 'bad' : undefined
  // Complete, but badly.
  if (holds && /\b(failed|error)$/.test(reason) && tellsOfFailure(reason)) return 'bad'
  // The Operator SDK's word for a pass under way.
  if (holds) return type === 'running' && reason === 'running' ? 'busy' : 'good'
  if (holds === undefined) return tellsOfFailure(reason) ? 'bad' : 'short'
  if (/\b(active|running|enabled)$/.test(type) && !tellsOfFailure(reason)) return undefined
  // Pods and a cloud's load balancer may take longer than any grace period.
  const isAboutPods = isSummary ? ABOUT_A_ROLLOUT.test(message) : ABOUT_PODS.test(`${reason} ${message}`)
  const isSlow = type === 'programmed' || isAboutPods
  return whyNot(condition, !isSlow)
}

/** Some controllers leave a failure's condition true, and say only in its reason that all is well again. */
function isReassuring({ reason, message }: Condition): boolean {
  return /\b(ready|available|healthy)$/.test(reason) && tellsOfSuccess(reason) && !tellsOfFailure(message)
}

/** Why a condition that should hold does not. Its reason is chosen with more care than its message. */
function whyNot({ type, reason, message, severity }: Condition, mayFail: boolean): Sign['tone'] {
  if (severity === 'Error' || namesFault(reason) || /^(error|failed)\b/.test(message)) return 'bad'
  if (severity === 'Info' || tellsOfAnyWork(reason)) return 'busy'
  if (tellsOfFailure(message)) return 'bad'
  if (tellsOfWork(message)) return 'busy'
  if (AWAITS_A_PART.test(reason)) return 'short'
  return VERDICTS.test(type) || (mayFail && (reason || message)) ? 'unmet' : 'short'
}
