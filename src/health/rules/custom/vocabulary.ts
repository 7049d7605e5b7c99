import { words } from 'es-toolkit/string'

const anyOf = (list: string): RegExp =>
  new RegExp(
    `\\b(${list
      .trim()
      .split(/\s*,\s*/)
      .join('|')})\\b`,
  )

const FAILURE = anyOf(`
  fail(s|ed|ing|ures?)?, err(ors?|ored)?, exception, fatal, fault(ed|y)?, broken, crash(ed|ing)?, back ?off, dead, red,
  degraded, unhealthy, critical, stalled, stuck, aborted, time ?out, timed out, exceeded, exhausted, expired, revoked,
  lost, invalid, bad, malformed, misconfigured, misconfiguration, unsupported, incompatible, mismatch, conflict(s|ed)?,
  rejected, refused, denied, forbidden, unauthori[sz]ed, unreachable, (un|ir)?recoverable, fallback, terminal,
  unsuccessful, non ?compliant, violations?, insufficient, cannot, can not, could not, unable`)

/** Faults when they name a state, though a message may use the words in passing. */
const ILL_STATE = anyOf(`
  ^down$, offline, disconnected, cancell?ed$, evicted, killed, out of memory, unschedulable, ^blocked, rolled back,
  orphaned, not found, no match(ing)?, action required`)

const SUCCESS = anyOf(`
  ready, available, healthy, green, ok, okay, normal, operational, online, ^up$, up to date, idle, live, active, running, serving, stable,
  succeeded, success(ful|fully)?, completed?, finished, done, passed, valid(ated)?, verified, compliant, current,
  accepted, admitted, approved, programmed, resolved, established, connected, bound, attached, registered, issued,
  provisioned, deployed, installed, initiali[sz]ed, configured, applied, synced, synchroni[sz]ed, in sync, reconciled,
  promoted, published, released, enabled, scheduled, created, exists, present`)

/** Work that ends. Other words in -ing, such as Archiving or Replicating, can go on for good. */
const WORK = anyOf(`
  pending, progress(ing)?, (a)?wait(s|ing)?, not yet, queued, requested, submitted, new$, init, yellow, rollout, rolling,
  (initiali[sz]|creat|provision|deploy|install|start|restart|bootstrapp|prepar|configur|reconcil|apply|updat|upgrad)ing,
  (scal|resiz|expand|migrat|restor|recover|issu|build|pull|unpack|promot|finali[sz]|delet|terminat|modify|sett)ing`)

/** Adjectives, nouns and resting states that only look like work. */
const NOT_WORK = anyOf(`
  running, serving, working, listening, watching, monitoring, streaming, replicating, consuming,
  warning, missing, existing, nothing, string, binding, mapping`)

const NEGATION = anyOf(
  'not?, non, never, partial(ly)?, un(ready|available|bound|synced|resolved), out of, incomplete',
)

/** The word beside these is what has not happened, or is over. */
const ABSENCE = /\b(no|not|without) \w+( found)?$|^\w+ (free|resolved|recovered)$/

/** "NotAllPodsReady" and "not_all-pods ready" are the same phrase. */
export function phraseOf(text: string): string {
  return words(text).join(' ').toLowerCase()
}

export function tellsOfFailure(phrase: string): boolean {
  return FAILURE.test(phrase.replace(ABSENCE, ''))
}

/** For a phase, or a condition's type or reason. */
export function namesFault(phrase: string): boolean {
  return tellsOfFailure(phrase) || ILL_STATE.test(phrase)
}

/** "NotReady" falls short of something, and "NoErrors" does not. */
export function fallsShort(phrase: string): boolean {
  return isNegated(phrase) && !/^(no (err|fail|warn|change|drift)\w*|not (paused|suspended))$/.test(phrase)
}

export function tellsOfSuccess(phrase: string): boolean {
  return SUCCESS.test(phrase) && !isNegated(phrase) && !tellsOfFailure(phrase)
}

export function tellsOfWork(phrase: string): boolean {
  return WORK.test(phrase)
}

/** A looser test, for a phase or a reason: those name what goes on now, so any verb in -ing is work. */
export function tellsOfAnyWork(phrase: string): boolean {
  return tellsOfWork(phrase) || phrase.split(' ').some((word) => word.endsWith('ing') && !NOT_WORK.test(word))
}

export function isNegated(phrase: string): boolean {
  return NEGATION.test(phrase)
}
