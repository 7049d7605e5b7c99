import { messageOf, Refusal, Verbatim } from '../base/errors.js'
import { FINISHED } from '../base/lifetime.js'
import { duration, joinNames } from '../base/text.js'
import type { TargetReport, Verdict } from '../model/report.js'
import { short } from '../model/revisions.js'
import type { Ledger } from '../verdict/ledger.js'
import { Interruption } from './run.js'

/** Where a target stood when its work was stopped, or threw. */
interface Standing {
  label: string
  ledger: Ledger
  timeout: number
  awaited: readonly string[]
  /** Why a request was being tried again. */
  setback?: string
}

export function explain(error: unknown, { label, ledger, timeout, awaited, setback }: Standing): Verdict {
  const proved = ledger.proved
  if (error === FINISHED)
    return { result: 'unknown', message: `${label}: not awaited, as its parent had ended.`, proved }
  if (error instanceof Interruption) {
    const how = error.result === 'cancelled' ? 'cancelled' : `timed out after ${duration(timeout)}`
    const what = awaited.join('; ') || 'the API server'
    const aside = setback ? ` A request was failing: ${setback}` : ''
    const isBlocked = error.result === 'timed-out' && ledger.awaitsPerson
    return {
      result: isBlocked ? 'blocked' : error.result,
      message: `${label}: ${how}, while waiting for ${what}.${aside}`,
      proved,
    }
  }
  const message = messageOf(error)
  const result = error instanceof Refusal ? error.result : 'failed'
  return {
    result,
    message: error instanceof Verbatim || message.includes(label) ? message : `${label}: ${message}`,
    proved,
  }
}

export function withRollback(message: string, rollback: TargetReport | undefined): string {
  return rollback ? `${message.replace(/\.$/, '')}. ${caveatOf(rollback)}${rollback.message}` : message
}

function caveatOf({ result, commits = [] }: TargetReport): string {
  if (result === 'succeeded') return ''
  const reverts = joinNames(commits.flatMap(({ commit }) => (commit ? short(commit) : [])))
  if (reverts)
    return `Commit ${reverts} reverted it in Git, but that is not ${result === 'failed' ? 'healthy' : 'proved live yet'}: `
  return result === 'unknown' ? 'The rollback is unproved: ' : 'The rollback did not succeed: '
}
