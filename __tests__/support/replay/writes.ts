import { pick } from 'es-toolkit/object'
import {
  addressOf,
  ARGOCD,
  placeOf,
  repositoryAddress,
  serverAddressOf,
} from '../../../lab/recording/api-paths.js'
import { withSortedKeys } from '../../../lab/recording/programs.js'

export const REFRESH = 'argocd.argoproj.io/refresh'
const HYDRATE = 'argocd.argoproj.io/hydrate'
const SET_REFRESH = 'argocd.argoproj.io/application-set-refresh'
const ASKS = [REFRESH, HYDRATE, SET_REFRESH, 'reconcile.fluxcd.io/requestedAt']
const NOTE = 'gitops-sync/failed'
/** What argocd-server shows for a generator that has no template. */
const NO_TEMPLATE = '{"metadata":{},"spec":{"destination":{},"project":""}}'
const MADE_UP_ID = /(?:c{8}|d{8})-0000-4000-8000-\d{12}/g
const TIMESTAMP = /\d{4}-\d\d-\d\dT[\d:.]+Z/g

export const replayedId = (n) => `cccccccc-0000-4000-8000-${String(n).padStart(12, '0')}`

/** A write, recorded or replayed, in the form in which two are compared. */
export function describeWrite(request, body) {
  const [method, path] = request.split(' ')
  if (path.startsWith(ARGOCD)) return describeServerCall(method, path, body)
  if (!path.startsWith('/')) return describeGitCall(request, repositoryAddress(path), body)
  const address = addressOf(path)
  const named = { ...address, name: address?.name || body?.metadata?.name }
  // Such a dry run repeats the live object, of which a recording holds only a part.
  const echoesLive = method === 'PATCH' && address?.query.has('dryRun') && !address.query.has('force')
  const content = JSON.stringify((!echoesLive && body) || {}, comparable)
  const { metadata: { annotations = {}, ...metadata } = {}, ...rest } = JSON.parse(content)
  const asks = Object.keys(annotations).filter((name) => ASKS.includes(name) && annotations[name])
  const onlyAnnotates = method === 'PATCH' && Object.keys({ ...metadata, ...rest }).length === 0
  return {
    method,
    body,
    address: named,
    place: placeOf(named),
    text: `${request} ${timeless(content)}`,
    ids: content.match(MADE_UP_ID) ?? [],
    hasAsk: asks.length > 0,
    /** It asks a controller to look again, and does nothing else. */
    isAsk: onlyAnnotates && asks.length > 0 && asks.length === Object.keys(annotations).length,
    /** It only notes that a revision has failed. */
    isNote: onlyAnnotates && Boolean(annotations[NOTE]),
    /** It only makes Argo CD's controller read the Application again. */
    isReminder: /^\{"status":\{"observedAt":"[^"]*"\}\}$/.test(content),
  }
}

function describeServerCall(method, path, body) {
  const address = serverAddressOf(path, body) ?? {}
  const { pathname, searchParams: query } = new URL(path, 'https://api')
  const refresh = query.get('refresh')
  // A client names the project once it knows it, and the answer is the same.
  query.delete('project')
  query.sort()
  const content = JSON.stringify(body ?? {}, withoutEchoes).replace('"annotations":{},', '')
  const annotations = body?.metadata?.annotations ?? {}
  // Only an ApplicationSet is asked by a write of the whole of it.
  const ask = refresh ? { [REFRESH]: refresh } : annotations[SET_REFRESH] && pick(annotations, [SET_REFRESH])
  return {
    to: 'argocd',
    method,
    body: ask ? { metadata: { annotations: ask } } : body,
    address,
    place: placeOf(address),
    text: `${method} ${pathname}?${query} ${timeless(content)}`,
    ids: content.match(MADE_UP_ID) ?? [],
    hasAsk: Boolean(ask),
    isAsk: Boolean(ask),
    isNote: method === 'PUT' && Boolean(annotations[NOTE]),
  }
}

/** The server takes whole objects. They repeat what controllers set, what a recording trims, and the server's spelling. */
function withoutEchoes(key, value) {
  if (
    ['generation', 'blockOwnerDeletion', REFRESH, HYDRATE].includes(key) ||
    (key === 'template' && JSON.stringify(value) === NO_TEMPLATE)
  )
    return undefined
  if (typeof value === 'string' && value.startsWith('{"'))
    return JSON.stringify(JSON.parse(value), withSortedKeys)
  return comparable(key, value)
}

function describeGitCall(request, address, body) {
  const text = `${request} ${JSON.stringify(body ?? {}, withSortedKeys)}`
  return { to: 'git', body, address, place: placeOf(address), text, ids: [] }
}

function timeless(content) {
  return content.replace(MADE_UP_ID, '<id>').replace(TIMESTAMP, '<time>')
}

function comparable(key, value) {
  return key === 'resourceVersion' || key === 'managedFields' ? undefined : withSortedKeys(key, value)
}

/** What a real server would say to this write, if the object's state rules it out. */
export function refusalOf({ to, method, body, address, tip }, current) {
  if (to === 'git') return current.refs[body.ref] === tip ? undefined : { status: 409 }
  if (to === 'argocd') return serverRefusalOf(address, current)
  const { plural, name, query } = address
  const conflict = (reason, message) => failure(409, reason, `${plural} "${name}" ${message}`, name)
  if (method === 'POST') return current && conflict('AlreadyExists', 'already exists')
  if (!current) return query.has('force') ? undefined : notFound(address)
  const wanted = (method === 'DELETE' ? body?.preconditions : body?.metadata) ?? {}
  const isStale = ['uid', 'resourceVersion'].some((it) => wanted[it] && wanted[it] !== current.metadata[it])
  return isStale ? conflict('Conflict', 'has been modified') : undefined
}

function serverRefusalOf({ plural, name, subresource }, current) {
  if (!current) return serverFailure(404, `${plural}.argoproj.io "${name}" not found`)
  const isBusy = ['sync', 'rollback'].includes(subresource) && current.operation
  return isBusy ? serverFailure(400, 'another operation is already in progress') : undefined
}

export function serverFailure(status, message) {
  return { status, reply: { code: { 400: 3, 403: 7, 404: 5 }[status], message } }
}

export function failure(code, reason, message, name = undefined) {
  return {
    status: code,
    reply: { kind: 'Status', status: 'Failure', code, reason, message, details: { name } },
  }
}

export const notFound = ({ plural, name }) => failure(404, 'NotFound', `${plural} "${name}" not found`, name)
