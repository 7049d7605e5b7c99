import type { Family } from '../model/kinds.js'
import { SUPPORTED, type Operation } from '../model/inputs.js'

/** What rights are needed for. Each is one line of the table. */
export interface Use {
  what: string
  /** `required`: no deploy is green without it. `advised`: deploys are worse off. `rare`: few set-ups should have it. `destructive`: it is never suggested. */
  weight: 'required' | 'advised' | 'rare' | 'destructive'
}

export type Uses = Record<'read' | 'write' | 'delete', Use>

function usesOf(title: string, family: Family, reading: Operation[]): Uses {
  const operations = SUPPORTED[family].filter(
    (it) => !['doctor', 'delete', 'preview', 'sweep', 'promote', 'abort'].includes(it),
  )
  const about = (isReading: boolean): string =>
    `${title}: ${operations.filter((it) => reading.includes(it) === isReading).join(', ')}`
  return {
    read: { what: about(true), weight: 'required' },
    write: { what: about(false), weight: 'required' },
    delete: { what: `${title}: delete`, weight: 'destructive' },
  }
}

export const ARGO = usesOf('Argo CD', 'argo', ['status', 'diff'])
/** Argo CD's own RBAC tells a sync from a change to the Application. */
export const SERVER = {
  sync: { what: 'Argo CD: sync, rollback, terminate', weight: 'required' },
  beyondAutoSync: { what: 'Argo CD: terminate, and a sync that auto-sync does not make', weight: 'rare' },
  read: { what: 'Argo CD: status, diff, wait, refresh', weight: 'required' },
  update: { what: 'Argo CD: suspend, resume, overrides, and the notes that last-good reads', weight: 'rare' },
  override: { what: 'Argo CD: the overrides of this step', weight: 'required' },
} satisfies Record<string, Use>
export const FLUX = usesOf('Flux', 'flux', ['status', 'diff'])
export const WORKLOADS = usesOf('Workloads', 'workload', ['status', 'wait']).read
/** A diff of manifests is a dry run, which takes the rights of a write. */
export const MANIFESTS = usesOf('Manifests', 'release', ['status'])
export const PRUNE: Use = { what: 'Manifests: prune, delete', weight: 'advised' }
export const PREVIEWS: Use = { what: 'Previews: preview, sweep', weight: 'required' }

export const SELECTING: Use = { what: 'Finding targets', weight: 'required' }
export const CHILDREN: Use = { what: 'Following children', weight: 'required' }
export const REFRESHING: Use = { what: 'Refreshing children', weight: 'advised' }
export const SUPPLIERS: Use = { what: 'Awaiting what configures a target', weight: 'advised' }
export const PROOF: Use = { what: 'Proof of health', weight: 'required' }
export const HEALTH: Use = { what: 'The health of each resource', weight: 'advised' }
export const CANARIES: Use = { what: 'Finding the Canary or Rollout of a workload', weight: 'advised' }
export const STEERING: Use = { what: 'Rollouts: promote, abort, reset', weight: 'rare' }
export const RETRYING: Use = { what: 'Rollouts: the reset of this step', weight: 'required' }
export const CAUSES: Use = { what: 'The cause of a failure', weight: 'advised' }
export const LOGS: Use = { what: 'Container logs', weight: 'advised' }
export const DIFFING: Use = { what: 'Live objects for diff', weight: 'rare' }
export const WATCHING: Use = { what: 'Watching in place of polling', weight: 'advised' }

/** The order of the table. Any other comes last. */
export const ORDER: Use[] = [
  SELECTING,
  ...[SERVER.read, SERVER.sync, SERVER.override, SERVER.beyondAutoSync, SERVER.update],
  ...[ARGO, FLUX].flatMap((uses) => [uses.read, uses.write, uses.delete]),
  ...[MANIFESTS.read, MANIFESTS.write, PRUNE, PREVIEWS, WORKLOADS, RETRYING, STEERING],
  ...[CHILDREN, REFRESHING, SUPPLIERS, PROOF, HEALTH, CANARIES, CAUSES, LOGS, WATCHING, DIFFING],
]
