import type { KubeObject } from '../../model/objects.js'
import { failed, healthy, progressing, type Health } from '../health.js'

export type Workflow = KubeObject<unknown, { phase?: string; message?: string }>

export function workflowHealth({ status }: Workflow): Health {
  const phase = status?.phase || 'Pending'
  if (phase === 'Succeeded') return healthy('completed')
  const message = status?.message ?? `the Workflow is ${phase}`
  return phase === 'Failed' || phase === 'Error' ? failed(message) : progressing(message)
}
