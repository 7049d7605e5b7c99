import { uniqBy } from 'es-toolkit/array'
import { Refusal } from '../base/errors.js'
import type { Cluster } from '../kube/cluster.js'
import { familyOf, RELEASE } from '../model/kinds.js'
import { identityOf, keyOf, refOf, type Kind, type Ref } from '../model/objects.js'
import { isAboutRelease, type Request } from '../model/request.js'

export async function resolveTargets(request: Request, cluster: Cluster): Promise<Ref[]> {
  const namespaceFor = (kind: Kind): string =>
    request.namespace ??
    { argo: 'argocd', flux: 'flux-system' }[familyOf(kind) as string] ??
    cluster.connection.namespace
  if (isAboutRelease(request))
    return [{ ...RELEASE, namespace: namespaceFor(RELEASE), name: request.release ?? '' }]

  const named = request.targets.map(
    async ({ kind = request.kind, namespace = namespaceFor(kind), name }): Promise<Ref> => {
      // A kind that is not served fails its own target, and hides no other.
      const resource = familyOf(kind) === 'workload' ? await cluster.find(kind) : undefined
      return {
        ...kind,
        kind: resource?.kind ?? kind.kind,
        namespace: resource?.namespaced === false ? '' : namespace,
        name,
      }
    },
  )
  const refs = [
    ...(await Promise.all(named)),
    ...(await select(request, cluster, namespaceFor(request.kind))),
  ]
  return uniqBy(refs, keyOf)
}

async function select(
  { kind, selector, ifNoTargets }: Request,
  cluster: Cluster,
  namespace: string,
): Promise<Ref[]> {
  if (!selector) return []
  const matches = await cluster.list({ ...kind, namespace, labelSelector: selector }, { metadataOnly: true })
  if (matches.length === 0 && ifNoTargets === 'fail') {
    throw new Refusal(
      `The selector "${selector}" matches no ${kind.kind} in namespace ${namespace}. If that is fine, set "if-no-targets: succeed".`,
    )
  }
  return matches.map((match) => identityOf(refOf(match)))
}
