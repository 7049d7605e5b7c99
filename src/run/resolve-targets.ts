import { uniqBy } from 'es-toolkit/array'
import type { Applications } from '../clients/argocd/applications.js'
import { Refusal } from '../base/errors.js'
import type { Cluster } from '../clients/kube/cluster.js'
import { familyOf, isKind, RELEASE, RESOURCE_SET } from '../model/kinds.js'
import { identityOf, keyOf, refOf, type Kind, type Ref, type Scope } from '../model/objects.js'
import { EVERY_NAMESPACE, isAboutRelease, type Request } from '../model/request.js'
import { targetsFromRepository, type Caller } from './from-repository.js'

export async function resolveTargets(
  request: Request,
  cluster: Cluster,
  argoServer: Applications | undefined,
  caller: Caller,
): Promise<Ref[]> {
  const namespaceFor = await namespaces(request, cluster, argoServer)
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
  const found = await (request.fromRepository
    ? targetsFromRepository({ request, cluster, argoServer }, caller, namespaceFor(request.kind))
    : select(request, cluster, argoServer))
  return uniqBy([...(await Promise.all(named)), ...found], keyOf)
}

/** Those of the request's kind that its selector matches, or all without one. */
export async function listTargets(
  request: Request,
  cluster: Cluster,
  argoServer?: Applications,
): Promise<Ref[]> {
  const scope = await scopeOf(request, cluster, argoServer)
  const matches = await (argoServer && familyOf(scope) === 'argo'
    ? argoServer.select(scope, cluster.signal)
    : cluster.list(scope, { metadataOnly: true }))
  return matches.map((match) => identityOf(refOf(match)))
}

export async function scopeOf(request: Request, cluster: Cluster, argoServer?: Applications): Promise<Scope> {
  const { kind, selector: labelSelector } = request
  const namespace =
    request.namespace === EVERY_NAMESPACE ? '' : (await namespaces(request, cluster, argoServer))(kind)
  return { ...kind, namespace, labelSelector }
}

async function select(request: Request, cluster: Cluster, argoServer?: Applications): Promise<Ref[]> {
  const { kind, selector, ifNoTargets } = request
  if (!selector) return []
  const matches = await listTargets(request, cluster, argoServer)
  if (matches.length > 0 || ifNoTargets === 'succeed') return matches
  const namespace = (await namespaces(request, cluster, argoServer))(kind)
  const where = namespace === EVERY_NAMESPACE ? 'any namespace' : `namespace ${namespace}`
  throw new Refusal(
    `The selector "${selector}" matches no ${kind.kind} in ${where}. If that is fine, set "if-no-targets: succeed".`,
  )
}

/** Where a target of each kind is, unless it says otherwise. */
async function namespaces(
  { namespace }: Request,
  cluster: Cluster,
  argoServer?: Applications,
): Promise<(kind: Kind) => string> {
  const argo = (await argoServer?.home()) ?? 'argocd'
  // A ResourceSet lives beside what it deploys.
  const flux = (kind: Kind): string | undefined => (isKind(kind, RESOURCE_SET) ? undefined : 'flux-system')
  return (kind) =>
    namespace ?? { argo, flux: flux(kind) }[familyOf(kind) as string] ?? cluster.connection.namespace
}
