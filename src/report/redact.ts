import type { Secrets } from '../base/secrets.js'
import type { Report } from '../model/report.js'

/** Names and fixed words, which outputs and views must get whole even if some Secret has one as its value. */
const IDENTIFIERS = new Set(
  `operation result proved state is action health sync hook cause type
  group kind namespace name place pods container by deployedAt revision previousRevision commit commits pullRequest url`.split(
    /\s+/,
  ),
)
/** Not a tool's message, so nothing in it is taken for a quotation. */
const VERBATIM = new Set(['log', 'diff', 'images', 'output'])

/** Views only ever get a report that went through here. A field is free text unless it is listed above. */
export function redactReport(report: Report, secrets: Secrets): Report {
  const redact = (value: unknown, key: string): unknown => {
    if (typeof value === 'string') {
      if (IDENTIFIERS.has(key)) return value
      return VERBATIM.has(key) ? secrets.redact(value) : secrets.redactMessage(value)
    }
    if (Array.isArray(value)) return value.map((item) => redact(item, key))
    if (typeof value !== 'object' || value === null) return value
    return Object.fromEntries(Object.entries(value).map(([name, child]) => [name, redact(child, name)]))
  }
  return redact(report, '') as Report
}
