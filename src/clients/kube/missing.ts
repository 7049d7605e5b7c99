import { Refusal } from '../../base/errors.js'
import { didYouMean, joinNames } from '../../base/text.js'
import { ApiError, hasStatus } from '../http/api-error.js'
import { APPLICATION, APPLICATION_SET, HELM_RELEASE, isKind, KUSTOMIZATION } from '../../model/kinds.js'
import { describe, refOf, type Kind, type KubeObject, type Ref, type Scope } from '../../model/objects.js'
import { rulesIn } from './access.js'
import type { Cluster } from './cluster.js'
import { NotServed } from './discovery.js'

/** Says that an object does not exist, with the namesakes and near names that permissions let it see. */
export async function missing(cluster: Cluster, ref: Ref): Promise<Refusal> {
  const { group, kind, namespace, name } = ref
  const [siblings, [namesake], otherKind] = await Promise.all([
    visible(cluster, { group, kind, namespace }),
    visible(cluster, { group, kind, namespace: '', fieldSelector: `metadata.name=${name}` }),
    ofAnotherKind(cluster, ref),
  ])
  const elsewhere = namesake && ` There is one in namespace ${namesake.metadata.namespace}.`
  const near = didYouMean(
    name,
    siblings.map(({ metadata }) => metadata.name),
  )
  const found = (elsewhere ?? '') + otherKind
  const advice = found || (near || ' Check its name, "namespace" and "context".') + ifNew(ref)
  return new Refusal(`${describe(ref)} does not exist.${advice}`)
}

/** The advice for a target that the commit under deploy may only just have added. */
export function ifNew(kind: Kind): string {
  if (isKind(kind, APPLICATION))
    return ' If this commit adds it, target the ApplicationSet or parent that makes it, or use "operation: wait", which awaits a set.'
  return /fluxcd|argoproj/.test(kind.group) ? ' If this commit adds it, target what applies it.' : ''
}

/** A wrong name can also look like a missing permission or controller. Gives the error that says so, or else `error`. */
export async function asMisnamed(cluster: Cluster, ref: Ref, error: unknown): Promise<unknown> {
  if (error instanceof NotServed && isKind(error.kind, ref)) {
    const otherKind = await ofAnotherKind(cluster, ref)
    return otherKind ? new Refusal(`${describe(ref)} does not exist.${otherKind}`) : error
  }
  const isUnreadable = hasStatus(error, 403) && / cannot (get|list) /.test(error.message)
  if (!isUnreadable || error.status.details?.name !== ref.name) return error
  const plural = (await cluster.find(ref))?.plural ?? ''
  const rules = (await rulesIn(cluster, ref.namespace).catch(orNothing)).filter(
    ({ apiGroups, resources, verbs }) =>
      apiGroups.includes(ref.group) &&
      resources.includes(plural) &&
      verbs.some((it) => ['get', '*'].includes(it)),
  )
  const names = [...new Set(rules.flatMap(({ resourceNames = [] }) => resourceNames))]
  const mayBeRead = names.includes(ref.name) || rules.some(({ resourceNames }) => !resourceNames?.length)
  if (mayBeRead) return error
  const otherKind = await ofAnotherKind(cluster, ref)
  if (names.length === 0)
    return otherKind ? new Refusal(`${describe(ref)} may not be read.${otherKind}`) : error
  return new Refusal(
    `${describe(ref)} is not among the ${plural} that the kubeconfig's user may read: ${joinNames(names, 10)}.` +
      `${otherKind || didYouMean(ref.name, names)} If the name is right, add it to the Role's resourceNames.`,
  )
}

/** A bare name means an Application, which whoever wrote it may not know. */
async function ofAnotherKind(cluster: Cluster, ref: Ref): Promise<string> {
  if (!isKind(ref, APPLICATION)) return ''
  const fieldSelector = `metadata.name=${ref.name}`
  // A Role allows no list of the whole cluster.
  const namespaces = [...new Set(['', ref.namespace, 'flux-system'])]
  const scopes = [KUSTOMIZATION, HELM_RELEASE, APPLICATION_SET].flatMap((kind) =>
    namespaces.map((namespace) => ({ ...kind, namespace, fieldSelector })),
  )
  const [found] = (await Promise.all(scopes.map((scope) => visible(cluster, scope)))).flat().map(refOf)
  if (!found) return ''
  return ` For the ${found.kind} of that name, write "${found.kind.toLowerCase()}/${found.namespace}/${found.name}".`
}

function visible(cluster: Cluster, scope: Scope): Promise<KubeObject[]> {
  return cluster.list(scope, { metadataOnly: true }).catch(orNothing)
}

/** Advice is not worth another error. */
function orNothing(error: unknown): never[] {
  if (error instanceof ApiError || error instanceof NotServed) return []
  throw error
}
