import { Refusal } from '../../base/errors.js'
import { count } from '../../base/text.js'
import { hasStatus, tolerate } from '../../clients/http/api-error.js'
import { isAbsent } from '../../clients/kube/absent.js'
import { withOptions } from '../../drivers/release/options.js'
import { loadItems } from '../../drivers/release/plan.js'
import { needsOfPreviews } from '../../drivers/release/target.js'
import type { GitHubContext } from '../../forge/context.js'
import { familyOf, RELEASE } from '../../model/kinds.js'
import { describe } from '../../model/objects.js'
import type { Intent, IntentTo } from '../../model/request.js'
import type { Edge } from '../../target/target.js'
import type { Task, Reach } from '../../target/task.js'
import { counts, walk, type Vertex } from '../../target/walk.js'
import { admitTo } from '../preview/admit.js'
import { previewOf } from '../preview/identity.js'
import type { Checkup } from './checkup.js'

/** Stands for one that is yet to come. */
const SOME_PULL_REQUEST = { number: 0, head: { sha: '0'.repeat(40), ref: 'branch' } }

interface Examined extends Vertex {
  isChild: boolean
  found: string | void
}

/** Notes what a step needs of the task's target, and of all that it reaches from there. Gives what was found. */
export async function examineTarget(checkup: Checkup, task: Task, intent: Intent): Promise<string> {
  const examine = async (own: Task, isChild: boolean): Promise<Examined> => {
    const driver = await own.drivers.for(own.target)
    await driver.needsToReach(own, checkup, isChild ? 'child' : 'target')
    const target = await driver.read(own, intent)
    if (!target) throw await driver.missing(own)
    const found = await target.needs(checkup, isChild ? undefined : intent)
    const edges = async (): Promise<Edge[]> => (await target.edges().catch(tolerate(403))) ?? []
    return { isChild, found, address: target.address, edges }
  }
  const root = await examine(task, false)
  await walk(root, async (edge, from) => {
    const { role, address, cluster } = edge
    if (!cluster || !counts(task.goal, edge) || (isAbsent(cluster) && familyOf(address) !== 'argo'))
      return undefined
    const own = task.beside(address, cluster)
    if (role === 'supplier') {
      if (!from.isChild && address.namespace)
        await (await own.drivers.for(address)).needsToReach(own, checkup, role)
      return undefined
    }
    return examine(own, from.isChild || role === 'child').catch((error: unknown) => {
      // The missing right has been noted, and a destination out of reach too.
      if (hasStatus(error, 403) || cluster.id !== task.cluster.id) return undefined
      if (!(error instanceof Refusal)) throw error
      checkup.note(describe(address), 'limited', `a ${role}. ${error.message}`)
      return undefined
    })
  })
  await (await task.drivers.for(task.target)).preflight?.(task, 'sync' in intent ? intent.sync : intent)
  return root.found ?? 'exists'
}

export async function examinePreviews(
  checkup: Checkup,
  task: Reach,
  intent: IntentTo<'preview'>,
  context: GitHubContext,
): Promise<string> {
  const someday = {
    ...context,
    repository: context.repository ?? 'some/repository',
    pullRequest: SOME_PULL_REQUEST,
  }
  const { namespace, release: name, variables, images } = previewOf(intent, someday, true)
  const own = withOptions(task.beside({ ...RELEASE, namespace, name }), {
    ...intent,
    variables,
    images,
    isPreview: true,
  })
  const items = await loadItems(own)
  items.forEach(admitTo(namespace))
  await needsOfPreviews(own, checkup, items)
  return `${count(items.length, 'object')} for each pull request`
}
