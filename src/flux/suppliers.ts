import { compact, uniqBy } from 'es-toolkit/array'
import { Refusal } from '../base/errors.js'
import { KUSTOMIZATION } from '../inputs/kinds.js'
import { matchesAny } from '../inputs/targets.js'
import { hasStatus } from '../kube/api-error.js'
import { describe, keyOf, type KubeObject, type Ref } from '../kube/objects.js'
import { short } from '../run/revisions.js'
import { awaiting, type Task } from '../run/task.js'
import { Link } from './link.js'
import { readChain } from './chain.js'
import { neverAcknowledges } from './objects.js'
import { hasApplied } from './phase.js'

/**
 * Waits for the Kustomizations that apply the target's own spec or its settings, having fetched their sources.
 * Until they have, the target would be judged on what an earlier commit gave it. Returns whether there were any.
 */
export async function awaitSuppliers(
  task: Task,
  supplied: readonly KubeObject[],
  beforeFetch: () => Promise<unknown>,
): Promise<boolean> {
  const { withSource, wait, ignoreResources } = task.request
  if (!withSource || wait === 'none') return false
  const suppliers = uniqBy(compact(supplied.map(supplierOf)), keyOf).filter(
    (ref) => keyOf(ref) !== keyOf(task.target) && !matchesAny(ignoreResources, ref),
  )
  for (const ref of suppliers) {
    const doubt = await awaitSupplier(task, ref, beforeFetch).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error
      return 'it or its source is out of reach'
    })
    if (doubt)
      task.warn(`${describe(task.target)} is configured by ${describe(ref)}, which may be behind: ${doubt}.`)
  }
  return suppliers.length > 0
}

function supplierOf({ metadata: { labels = {} } }: KubeObject): Ref | undefined {
  const [name, namespace] = ['name', 'namespace'].map((key) => labels[`${KUSTOMIZATION.group}/${key}`])
  return name && namespace ? { ...KUSTOMIZATION, namespace, name } : undefined
}

/** Gives the reason if it cannot be waited for. */
async function awaitSupplier(
  task: Task,
  ref: Ref,
  beforeFetch: () => Promise<unknown>,
): Promise<string | undefined> {
  const supplier = await Link.open(task, ref, true)
  if (!supplier.feed.current || supplier.object.metadata.deletionTimestamp) return undefined
  if (supplier.object.spec.suspend) return 'it is suspended'
  const [source] = await readChain(task, supplier.object)
  if (!source || source.object.spec.suspend) return 'its source is suspended'
  if (!neverAcknowledges(source.object)) await source.requestOnce(beforeFetch)

  await task.wakeup.until(() => {
    const fetch = source.phase(undefined)
    const revision = source.object.status?.artifact?.revision
    if (fetch.is === 'ready' && hasApplied(supplier.object, revision)) return true
    const [link, phase] = fetch.is === 'ready' ? [supplier, supplier.phase(revision)] : [source, fetch]
    const why = phase.is === 'ready' ? '' : ` (${link.label}: ${phase.why})`
    if (phase.is !== 'failed')
      return awaiting(task, `${supplier.label}, which configures it, to apply ${short(revision)}${why}`)
    throw new Refusal(
      `${describe(task.target)} is configured by ${supplier.label}, which is not up to date${why}. To go on without it, add it to "ignore-resources".`,
    )
  })
  return undefined
}
