import { Refusal } from '../../base/errors.js'
import { hasStatus } from '../../clients/http/api-error.js'
import { NotServed } from '../../clients/kube/discovery.js'
import { releasesIn } from '../../drivers/release/ownership.js'
import { EVERY_NAMESPACE } from '../../model/inputs.js'
import { APPLICATION, HELM_RELEASE, KUSTOMIZATION } from '../../model/kinds.js'
import type { Ref } from '../../model/objects.js'
import type { Selection } from '../../model/request.js'
import type { Task } from '../../target/task.js'
import { listTargets } from './resolve.js'

/** Everything that deploys and may be listed, or everything of the selection's own kind. */
export async function listEverything(task: Task, selection: Selection, isOfOneKind: boolean): Promise<Ref[]> {
  const { cluster } = task
  const { namespace = cluster.connection.namespace } = selection
  const kinds = isOfOneKind ? [selection.kind] : [APPLICATION, KUSTOMIZATION, HELM_RELEASE]
  const lists = await Promise.allSettled([
    ...kinds.map((kind) => listTargets(task, { ...selection, kind })),
    ...(isOfOneKind ? [] : [releasesIn(cluster, namespace === EVERY_NAMESPACE ? '' : namespace)]),
  ])
  const refs = lists.flatMap((list): Ref[] => (list.status === 'fulfilled' ? list.value : []))
  const errors = lists.flatMap((list) => (list.status === 'rejected' ? (list.reason as Error) : []))
  // Few clusters run every engine, and few users may see all that one runs.
  const fatal = errors.find((error) =>
    error instanceof NotServed ? isOfOneKind : !hasStatus(error, 403) || refs.length === 0,
  )
  if (fatal) throw fatal
  if (refs.length > 0) return refs
  const further = selection.namespace === EVERY_NAMESPACE ? '' : ` Look further with "namespace: '*'".`
  throw new Refusal(
    `There is no ${isOfOneKind ? selection.kind.kind : 'Application, Flux object or release'} to list.${further}`,
  )
}
