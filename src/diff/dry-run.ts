import { ApiError, hasStatus } from '../clients/http/api-error.js'
import type { Cluster } from '../clients/kube/cluster.js'
import { NotServed } from '../clients/kube/discovery.js'
import { refOf, type KubeObject } from '../model/objects.js'
import { manifestPatch } from './real-changes.js'
import type { Attempt, Destination, DryRun } from './sides.js'

export const IMMUTABLE =
  /immutable|may not change once set|may not be changed|cannot change roleRef|updates to statefulset spec|pod updates may not change/
/** Refusals that say nothing about the object. */
const UNTRIED: [RegExp, string][] = [
  [/ cannot \w+ resource |attempting to grant RBAC/, 'the credentials may not patch it'],
  [/namespaces "[^"]+" not found/, 'its namespace does not exist yet'],
  [/forbidden: .*("[^"]+" not found|PriorityClass with name)/, 'it needs an object that does not exist yet'],
  [/does not support dry run/, 'an admission webhook does not support dry runs'],
]

/** Kubernetes serves these itself, so no CRD adds a kind to them. */
const BUILT_IN_GROUP =
  /^([^.]*|(admissionregistration|apiextensions|apiregistration|certificates|coordination|discovery|events|flowcontrol\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage)\.k8s\.io)$/

const OUT_OF_REACH: Destination = {
  read: () => Promise.resolve('unreadable'),
  dryRun: () => Promise.resolve({ is: 'unchecked', why: 'the credentials do not reach its cluster' }),
}

export function destinationIn(cluster: Cluster | undefined): Destination {
  if (!cluster) return OUT_OF_REACH
  return {
    read: (ref) =>
      cluster.get(ref).catch((error: unknown) => {
        if (hasStatus(error, 403)) return 'unreadable'
        throw error
      }),
    dryRun: async (attempt) => {
      const { group, kind } = refOf(attempt.object)
      try {
        return { is: 'accepted', outcome: await send(cluster, attempt) }
      } catch (error) {
        if (error instanceof ApiError)
          return dryRunFrom(error.message, immutableFieldsIn(error), error.code === 422)
        if (!(error instanceof NotServed)) throw error
        // Another target of the same proposal may bring the CRD.
        const mayArrive = !BUILT_IN_GROUP.test(group) && !(await cluster.find({ group, kind }))
        return mayArrive
          ? { is: 'unchecked', why: 'its kind is not installed yet' }
          : { is: 'refused', why: error.message }
      }
    },
  }
}

export function dryRunFrom(message: string, immutableFields?: string, isInvalid?: boolean): DryRun {
  const [, why] = UNTRIED.find(([pattern]) => pattern.test(message)) ?? []
  return why ? { is: 'unchecked', why } : { is: 'refused', why: message, immutableFields, isInvalid }
}

/** Only if nothing else is wrong: otherwise the old object would be deleted for one that cannot be created. */
export function immutableFieldsIn({ code, status }: ApiError): string | undefined {
  const causes = status.details?.causes ?? []
  if (code !== 422 || causes.length === 0 || !causes.every(({ message = '' }) => IMMUTABLE.test(message)))
    return undefined
  return [...new Set(causes.map(({ field }) => field))].join(', ')
}

/** Server-side. */
export function isAppliedBy(live: KubeObject | undefined, manager: string): boolean {
  return Boolean(
    live?.metadata.managedFields?.some((it) => it.manager === manager && it.operation === 'Apply'),
  )
}

/** As the controller would write it, since an apply under any other name removes none of the controller's fields. */
function send(
  cluster: Cluster,
  { object, live, previous, manager, validates }: Attempt,
): Promise<KubeObject> {
  const options = { dryRun: true, validate: validates, manager } as const
  if (!previous || isAppliedBy(live, manager)) return cluster.apply(object, options)
  const patch = manifestPatch(previous, object) as {
    spec?: { strategy?: { type?: string; rollingUpdate?: null } }
  }
  // kubectl drops the defaults of the old strategy, which the new one would refuse.
  if (patch.spec?.strategy?.type === 'Recreate') patch.spec.strategy.rollingUpdate = null
  return cluster.patch(refOf(object), patch, options)
}
