import { addressOf, placeOf } from '../../../lab/recording/api-paths.js'

const ASKS = [
  'argocd.argoproj.io/refresh',
  'argocd.argoproj.io/hydrate',
  'argocd.argoproj.io/application-set-refresh',
  'reconcile.fluxcd.io/requestedAt',
]
const MADE_UP_ID = /(?:c{8}|d{8})-0000-4000-8000-\d{12}/g
const TIMESTAMP = /\d{4}-\d\d-\d\dT[\d:.]+Z/g

export const replayedId = (n) => `cccccccc-0000-4000-8000-${String(n).padStart(12, '0')}`

/** A write, recorded or replayed, in the form in which two are compared. */
export function describeWrite(request, body) {
  const [method, path] = request.split(' ')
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
    text: `${request} ${content.replace(MADE_UP_ID, '<id>').replace(TIMESTAMP, '<time>')}`,
    ids: content.match(MADE_UP_ID) ?? [],
    hasAsk: asks.length > 0,
    /** It asks a controller to look again, and does nothing else. */
    isAsk: onlyAnnotates && asks.length > 0 && asks.length === Object.keys(annotations).length,
    /** It only notes that a revision has failed. */
    isNote: onlyAnnotates && Boolean(annotations['gitops-sync/failed']),
    /** It only makes Argo CD's controller read the Application again. */
    isReminder: /^\{"status":\{"observedAt":"[^"]*"\}\}$/.test(content),
  }
}

function comparable(key, value) {
  if (key === 'resourceVersion' || key === 'managedFields') return undefined
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
}

/** What a real server would say to this write, if the object's state rules it out. */
export function refusalOf({ method, body, address }, current) {
  const { plural, name, query } = address
  const conflict = (reason, message) => failure(409, reason, `${plural} "${name}" ${message}`, name)
  if (method === 'POST') return current && conflict('AlreadyExists', 'already exists')
  if (!current) return query.has('force') ? undefined : notFound(address)
  const wanted = (method === 'DELETE' ? body?.preconditions : body?.metadata) ?? {}
  const isStale = ['uid', 'resourceVersion'].some((it) => wanted[it] && wanted[it] !== current.metadata[it])
  return isStale ? conflict('Conflict', 'has been modified') : undefined
}

export function failure(code, reason, message, name = undefined) {
  return {
    status: code,
    reply: { kind: 'Status', status: 'Failure', code, reason, message, details: { name } },
  }
}

export const notFound = ({ plural, name }) => failure(404, 'NotFound', `${plural} "${name}" not found`, name)
