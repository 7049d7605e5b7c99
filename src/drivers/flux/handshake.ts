import { annotationOf, conditionOf, versionOf } from '../../model/objects.js'
import type { FluxObject } from './objects.js'

export const REQUESTED_AT = 'reconcile.fluxcd.io/requestedAt'

/** What a verdict must remember about one request. */
export interface Handshake {
  /** The version that this run's write made. */
  writtenAt: number
  /** Ours, and any that replaced it: a pass that read one of these began after our write. */
  tokens: ReadonlySet<string>
  /** Whether the controller was seen at work, so that a later failure is a new one. */
  sawProgress: boolean
}

export function begin(written: FluxObject): Handshake {
  return step({ writtenAt: versionOf(written), tokens: new Set(), sawProgress: false }, written)
}

export function step(handshake: Handshake, seen: FluxObject): Handshake {
  if (versionOf(seen) < handshake.writtenAt) return handshake
  const token = annotationOf(seen, REQUESTED_AT)
  return {
    ...handshake,
    tokens: token ? new Set([...handshake.tokens, token]) : handshake.tokens,
    sawProgress: handshake.sawProgress || conditionOf(seen, 'Ready')?.status === 'Unknown',
  }
}

export function isAcknowledged({ tokens }: Handshake, object: FluxObject): boolean {
  return tokens.has(object.status?.lastHandledReconcileAt ?? '')
}
