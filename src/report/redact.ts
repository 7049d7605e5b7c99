import type { Secrets } from '../base/secrets.js'
import type { Report } from '../model/report.js'

const MESSAGES = new Set(['message', 'summary', 'events', 'awaiting', 'warnings', 'what', 'why'])
const OTHER_FREE_TEXT = new Set(['log', 'diff', 'images'])

/** Views only ever get a report that went through here. */
export function redactReport(report: Report, secrets: Secrets): Report {
  const redact = (value: unknown, key: string): unknown => {
    if (typeof value === 'string') {
      if (MESSAGES.has(key)) return secrets.redactMessage(value)
      return OTHER_FREE_TEXT.has(key) ? secrets.redact(value) : value
    }
    if (Array.isArray(value)) return value.map((item) => redact(item, key))
    if (typeof value !== 'object' || value === null) return value
    return Object.fromEntries(Object.entries(value).map(([name, child]) => [name, redact(child, name)]))
  }
  return redact(report, '') as Report
}
