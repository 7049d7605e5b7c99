import { describe } from '../model/objects.js'
import type { HealthStatus, ResourceReport, TargetReport } from '../model/report.js'
import type { Request } from '../model/request.js'

/** Children get how to judge, and nothing that would sync, prune or force them. */
export function childRequest(parent: Request, defaults: Request): Request {
  const { wait, timeout, grace, recursive, ignoreResources, logs, revisionMatch, withSource, ifNoTargets } =
    parent
  const operation = parent.operation === 'status' ? 'status' : 'wait'
  return {
    ...defaults,
    operation,
    wait,
    timeout,
    grace,
    recursive,
    ignoreResources,
    logs,
    revisionMatch,
    withSource,
    ifNoTargets,
    soak: parent.soak,
    retryLimit: parent.retryLimit,
  }
}

/** Among several targets, a sentence about a workload also has to say whose it is. */
export function placed(label: string, message: string): string {
  return message.includes(label) ? message : `${message.replace(/\.$/, '')} (in ${label})`
}

/** Gives the row of each finished child that child's verdict. The child's own report says why it is red. */
export function withChildRows(rows: ResourceReport[], children: readonly TargetReport[]): ResourceReport[] {
  if (children.length === 0) return rows
  const finished = new Map(children.filter((child) => child.message).map((child) => [describe(child), child]))
  return rows.map((row) => {
    const child = finished.get(describe(row))
    if (!child) return row
    const message = child.result === 'succeeded' ? child.message : `its own result is ${child.result}`
    return { ...row, health: healthOf(child), message }
  })
}

function healthOf({ result, proved, message }: TargetReport): HealthStatus | undefined {
  if (result === 'succeeded')
    return proved === 'healthy' ? proved : message.includes(' is suspended') ? 'suspended' : undefined
  return result === 'failed' ? 'degraded' : 'unknown'
}
