import type { KubeObject } from '../../src/model/objects.js'
import { placeOf, serverAddressOf } from './api-paths.js'
import type { Version } from './cluster-history.js'
import type { Call } from './recorder.js'

/** The player works these out from the objects and the trees. */
const TOLD_BY_STATE = ['', 'resource', 'resource-tree', 'events']
const OVERTAKEN = /another operation is already in progress/

/** What a call to argocd-server is to a timeline. A write has a test for the version that it made. */
export function roleOfServerCall(
  { at, method, path, status, reply }: Call,
  body: unknown,
  answer: KubeObject | undefined,
): 'answer' | 'refused' | { made: (version: Version) => boolean } | undefined {
  const address = serverAddressOf(path, body)
  const isRefresh = address?.query.has('refresh')
  if (!address || (method === 'GET' && !isRefresh)) {
    // Of an Application, the server gives the same bare denial if it does not exist.
    const isDenied = status === 403 && address?.plural === 'applicationsets'
    return status && (!address || isDenied || !TOLD_BY_STATE.includes(address.subresource))
      ? 'answer'
      : undefined
  }
  if (status && status >= 300) return status === 404 || OVERTAKEN.test(reply) ? undefined : 'refused'

  if (address.subresource.startsWith('resource/actions')) {
    // It patches an object of the Application, and answers with nothing.
    const { namespace, resourceName } = body as Record<string, string>
    const place = placeOf({
      group: 'argoproj.io',
      plural: 'rollouts',
      namespace: namespace ?? '',
      name: resourceName ?? '',
    })
    return { made: (it) => it.place === place && it.at >= at }
  }
  const showsIt = ({ object, isGone, resourceVersion }: Version): boolean => {
    const { operationState } = (object.status ?? {}) as { operationState?: { phase: string } }
    if (isRefresh) return Boolean(object.metadata.annotations?.['argocd.argoproj.io/refresh'])
    if (address.subresource === 'operation') return operationState?.phase === 'Terminating'
    if (method === 'DELETE') return isGone || Boolean(object.metadata.deletionTimestamp)
    return resourceVersion === Number(answer?.metadata?.resourceVersion)
  }
  return { made: (it) => it.place === placeOf(address) && it.at >= at && showsIt(it) }
}
