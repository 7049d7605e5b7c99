import { Refusal } from '../../base/errors.js'
import { hasStatus } from '../../clients/http/api-error.js'
import { NotServed } from '../../clients/kube/discovery.js'
import { EVERY_NAMESPACE } from '../../model/inputs.js'
import { APPLICATION, APPLICATION_SET, isKind } from '../../model/kinds.js'
import { identityOf, type Kind, type Ref } from '../../model/objects.js'
import type { Selection } from '../../model/request.js'
import { isSameRepository, type Origin } from '../../model/revisions.js'
import type { ControllerTarget } from '../../target/target.js'
import type { Task } from '../../target/task.js'
import { targetsBelow } from '../../target/walk.js'

/** `true` stands for the workflow's own repository. */
export function repositoryNamed({ fromRepository }: Selection, origin: Origin): string | undefined {
  return fromRepository === true ? origin.repository : fromRepository
}

/**
 * Every target of the selection's kind that deploys from its repository. `usual` is the namespace to try if not all
 * can be listed. `withSets` adds the sets whose generators read it to the Applications.
 */
export async function targetsFromRepository(
  task: Task,
  selection: Selection,
  { usual, withSets }: { usual: string; withSets: boolean },
): Promise<Ref[]> {
  const { kind, selector } = selection
  const namespace = selection.namespace === EVERY_NAMESPACE ? '' : selection.namespace
  const repository = repositoryNamed(selection, task.origin)
  if (!repository)
    throw new Refusal('"from-repository: true" needs GITHUB_REPOSITORY. Give the URL in its place.')

  const repositoriesOf = async (target: ControllerTarget): Promise<string[]> => {
    const members = isKind(kind, APPLICATION_SET) ? await targetsBelow(task, target, 'member') : []
    return (await Promise.all([target, ...members].map((it) => it.repositories()))).flat()
  }
  const find = async (wanted: Kind): Promise<Ref[]> => {
    const driver = await task.drivers.ofController(wanted)
    const scope = { ...wanted, namespace: namespace ?? '', labelSelector: selector }
    const all = await driver.list(task, scope).catch(async (error: unknown) => {
      if (namespace !== undefined || !hasStatus(error, 403)) throw error
      const own = await driver.list(task, { ...scope, namespace: usual })
      task.log(`Only the namespace ${usual} was searched for a ${wanted.kind}, as no more can be listed.`)
      return own
    })
    const repositories = await Promise.all(all.map(repositoriesOf))
    const own = all.filter((_, index) =>
      repositories[index]?.some((url) => isSameRepository(url, repository)),
    )
    return own.map(({ address }) => identityOf(address))
  }
  // A new folder can be a new Application, which only the set that reads the repository knows of.
  const findSets = (): Promise<Ref[]> =>
    find(APPLICATION_SET).catch((error: unknown) => {
      if (error instanceof NotServed || hasStatus(error, 403)) return []
      throw error
    })

  const refs = (
    await Promise.all([find(kind), withSets && isKind(kind, APPLICATION) ? findSets() : []])
  ).flat()
  if (refs.length > 0 || task.settings.ifNoTargets === 'succeed') return refs
  const where = [namespace && ` in namespace ${namespace}`, selector && ` with the labels "${selector}"`]
    .filter(Boolean)
    .join('')
  const advice = isKind(kind, APPLICATION) ? 'For Flux, set "kind: kustomization". ' : ''
  throw new Refusal(
    `No ${kind.kind}${where} deploys from ${repository}. ${advice}If that is fine, set "if-no-targets: succeed".`,
  )
}
