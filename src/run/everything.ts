import { Refusal } from '../base/errors.js'
import { releasesIn } from '../drivers/release/ownership.js'
import { hasStatus } from '../clients/http/api-error.js'
import { NotServed } from '../clients/kube/discovery.js'
import { APPLICATION, HELM_RELEASE, KUSTOMIZATION } from '../model/kinds.js'
import type { Ref } from '../model/objects.js'
import { EVERY_NAMESPACE } from '../model/request.js'
import type { Planner } from './dispatch.js'
import { ENGINES } from './engines.js'
import { listTargets } from './resolve-targets.js'

/** Everything that deploys and may be listed, or everything of the request's own kind. */
export function planEverything(isOfOneKind: boolean): Planner {
  return async (request, cluster, argoServer) => {
    const { namespace = cluster.connection.namespace } = request
    const kinds = isOfOneKind ? [request.kind] : [APPLICATION, KUSTOMIZATION, HELM_RELEASE]
    const lists = await Promise.allSettled([
      ...kinds.map((kind) => listTargets({ ...request, kind }, cluster, argoServer)),
      ...(isOfOneKind ? [] : [releasesIn(cluster, namespace === EVERY_NAMESPACE ? '' : namespace)]),
    ])
    const refs = lists.flatMap((list): Ref[] => (list.status === 'fulfilled' ? list.value : []))
    const errors = lists.flatMap((list) => (list.status === 'rejected' ? (list.reason as Error) : []))
    // Few clusters run every engine, and few users may see all that one runs.
    const fatal = errors.find((error) =>
      error instanceof NotServed ? isOfOneKind : !hasStatus(error, 403) || refs.length === 0,
    )
    if (fatal) throw fatal
    if (refs.length > 0) return refs.map((ref) => ({ ref, engine: ENGINES.for(ref) }))
    const further = request.namespace === EVERY_NAMESPACE ? '' : ` Look further with "namespace: '*'".`
    throw new Refusal(
      `There is no ${isOfOneKind ? request.kind.kind : 'Application, Flux object or release'} to list.${further}`,
    )
  }
}
