import type { Survey } from '../health/survey.js'
import { describe } from '../model/objects.js'
import { failing, pending, proved, refuted, type Check, type Gate } from './check.js'

/** One check for each resource that has a health. */
export const resourcesHealthy: Gate<{ survey: Survey }> = ({ survey }) =>
  survey.all.flatMap(({ ref, is, health, message = '' }): Check | [] => {
    if (is === 'unreadable' || is === 'ignored' || (is === 'fine' && !health)) return []
    const about = describe(ref)
    const what = `${about} is healthy`
    if (is === 'fine') return proved(what, { about })
    const awaited = `${about} (${health ?? 'unread'}${message && `: ${message}`})`
    if (is === 'awaited' || is === 'retrying')
      return pending(what, awaited, { about, why: message, isRetrying: is === 'retrying' })
    if (is === 'blocked') return refuted(what, message, { about, awaited, result: 'blocked' })
    // A silent watch must not cause a failure.
    const confirm = { name: 'read the failing resources', send: survey.recheck }
    return failing(what, message, { about, awaited, confirm, patienceMs: is === 'failed' ? 0 : undefined })
  })
