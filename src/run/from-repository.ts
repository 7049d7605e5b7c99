import { Refusal } from '../base/errors.js'
import type { Reach } from '../target/diffable.js'
import { hasStatus } from '../clients/http/api-error.js'
import { NotServed } from '../clients/kube/discovery.js'
import { APPLICATION, APPLICATION_SET, isKind } from '../model/kinds.js'
import { identityOf, refOf, type Kind, type Ref } from '../model/objects.js'
import { EVERY_NAMESPACE } from '../model/request.js'
import { isSameRepository } from '../model/revisions.js'
import type { Services } from './run.js'

export type Caller = Pick<Services, 'origin' | 'log'>

/** Every target of `kind` that deploys from the repository. `usual` is the namespace to try if not all can be listed. */
export async function targetsFromRepository(
  reach: Reach,
  { origin, log }: Caller,
  usual: string,
): Promise<Ref[]> {
  const { fromRepository, kind, selector, operation, ifNoTargets } = reach.request
  const namespace = reach.request.namespace === EVERY_NAMESPACE ? '' : reach.request.namespace
  const repository = fromRepository === true ? origin.repository : fromRepository
  if (!repository)
    throw new Refusal('"from-repository: true" needs GITHUB_REPOSITORY. Give the URL in its place.')

  const { DIFFABLES } = await import('./diffs.js')
  const find = async (wanted: Kind): Promise<Ref[]> => {
    const diffable = DIFFABLES.find((it) => isKind(it.kind, wanted))
    if (!diffable) return []
    const scope = { ...wanted, namespace: namespace ?? '', labelSelector: selector }
    const all = await diffable.list(reach, scope).catch(async (error: unknown) => {
      if (namespace !== undefined || !hasStatus(error, 403)) throw error
      const own = await diffable.list(reach, { ...scope, namespace: usual })
      log(`Only the namespace ${usual} was searched for a ${wanted.kind}, as no more can be listed.`)
      return own
    })
    const repositories = await Promise.all(all.map((object) => diffable.repositoriesOf(reach, object)))
    const own = all.filter((_, index) =>
      repositories[index]?.some((url) => isSameRepository(url, repository)),
    )
    return own.map((object) => identityOf(refOf(object)))
  }
  // A new folder can be a new Application, which only the set that reads the repository knows of.
  const findSets = (): Promise<Ref[]> =>
    find(APPLICATION_SET).catch((error: unknown) => {
      if (error instanceof NotServed || hasStatus(error, 403)) return []
      throw error
    })
  const withSets = operation === 'diff' && isKind(kind, APPLICATION)
  const refs = (await Promise.all([find(kind), withSets ? findSets() : []])).flat()
  if (refs.length > 0 || ifNoTargets === 'succeed') return refs
  const where = [namespace && ` in namespace ${namespace}`, selector && ` with the labels "${selector}"`]
    .filter(Boolean)
    .join('')
  const advice = isKind(kind, APPLICATION) ? 'For Flux, set "kind: kustomization". ' : ''
  throw new Refusal(
    `No ${kind.kind}${where} deploys from ${repository}. ${advice}If that is fine, set "if-no-targets: succeed".`,
  )
}
