import { isDeepStrictEqual } from 'node:util'
import { owns } from '../../model/fields.js'
import { deploysOthers } from '../../model/kinds.js'
import { keyOf, refOf, type KubeObject } from '../../model/objects.js'
import type { ResourceReader, Watcher } from '../resource-reader.js'
import type { Workload } from '../rules/workloads.js'
import { isFailure } from './cause.js'
import { Lookups } from './lookups.js'
import type { Trouble } from './troubles.js'

/** A workload with no pods has no troubles, so a failure that is scaled away would pass for one that has healed. */
export class ScaleDowns {
  readonly #failures = new Map<string, { template: unknown; trouble: Trouble; wasWanted: boolean }>()
  readonly #reads: Lookups<KubeObject | undefined>

  constructor(
    private readonly task: Watcher,
    private readonly reader: Pick<ResourceReader, 'get'>,
  ) {
    this.#reads = new Lookups(task.wakeup)
  }

  /** The workload's troubles, with any that it has been scaled out of. Undefined until it is known who did that. */
  troublesOf(workload: Workload, present: Trouble[], hasHealthyPods: boolean): Trouble[] | undefined {
    const [ref, { replicas, template } = {}] = [refOf(workload), workload.spec]
    const key = keyOf(ref)
    // A pod outlasts the scale-down for a moment, and may first be seen then.
    const trouble = present.find(isFailure)
    const wasWanted = replicas !== 0 || this.#failures.get(key)?.wasWanted === true
    if (trouble) this.#failures.set(key, { template, trouble, wasWanted })
    else if (replicas !== 0 && hasHealthyPods) this.#failures.delete(key)
    const last = this.#failures.get(key)
    if (replicas !== 0 || !last || !isDeepStrictEqual(last.template, template)) return present
    // Watches leave out who set a field.
    const read = this.#reads.get(`${key} ${workload.metadata.generation}`, () => this.reader.get(ref))
    if (!read) return undefined
    const [scaler, deployer] = [managerOf(read.answer, 'replicas'), managerOf(read.answer, 'template')]
    // The failure may be that of the commit before, and the zero the very thing that is being deployed.
    const mayBeThisDeploy = deploysOthers(this.task.target) || !last.wasWanted
    if (scaler && scaler === deployer && mayBeThisDeploy) return present
    const by = scaler?.manager ? ` by ${scaler.manager}` : ''
    const summary = `it was scaled to zero${by} while it was failing: ${last.trouble.summary}`
    return [{ ...last.trouble, severity: 'certain', summary, changesAt: undefined }]
  }
}

function managerOf(object: KubeObject | undefined, field: string): { manager?: string } | undefined {
  return object?.metadata.managedFields?.find((it) => owns(it, ['spec', field]))
}
