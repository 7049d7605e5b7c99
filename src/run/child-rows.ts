import type { ResourceReport, Verdict } from '../model/report.js'

/** Among several targets, a sentence about a workload also has to say whose it is. */
export function placed(label: string, message: string): string {
  return message.includes(label) ? message : `${message.replace(/\.$/, '')} (in ${label})`
}

/** Gives the row of a child that has a verdict that verdict. The child's own report says why it is red. */
export function childRow(
  row: ResourceReport,
  { result, proved, message }: Verdict,
  isSuspended: boolean,
): ResourceReport {
  if (result !== 'succeeded')
    return {
      ...row,
      health: result === 'failed' ? 'degraded' : 'unknown',
      message: `its own result is ${result}`,
    }
  return {
    ...row,
    health: proved === 'healthy' ? proved : isSuspended || proved === 'paused' ? 'suspended' : undefined,
    message,
  }
}
