import { compact, uniq } from 'es-toolkit/array'
import { memoize } from 'es-toolkit/function'
import picomatch from 'picomatch'
import { Refusal } from '../base/errors.js'
import { didYouMean, joinNames } from '../base/text.js'
import { Applications } from '../clients/argocd/applications.js'
import { ServerClient, type ClientOptions } from '../clients/argocd/client.js'
import { absentCluster, isAbsent } from '../clients/kube/absent.js'
import { Clusters } from '../clients/kube/clusters.js'
import { findKubeconfig } from '../clients/kube/kubeconfig-source.js'
import { Kubeconfig } from '../clients/kube/kubeconfig.js'
import { serverAccess } from '../inputs/argocd-access.js'
import { kindsOf } from '../inputs/check.js'
import { list } from '../inputs/parsers.js'
import { familyOf } from '../model/kinds.js'
import { findsTargets, isAboutPreviews, type Inputs, type ServerAccess } from '../model/inputs.js'
import { Sites, type Site } from '../run/sites.js'

export interface Connections {
  sites: Sites
  reached: {
    /** Tells the jobs of a matrix apart. */
    name: string
    /** For the log. */
    lines: string[]
    warnings: string[]
  }
}

/** Every place that the inputs name is checked here, and none is contacted. */
export function openConnections(inputs: Inputs, options: ClientOptions): Connections {
  const { env, secrets, clock, signal } = options
  const servers = serverAccess(inputs, env)
  const serverNames = compact([...servers.keys()])
  const kubeconfig =
    servers.size === 0 || wantsKubeconfig(inputs, serverNames) ? readKubeconfig(inputs, options) : undefined
  const contexts = kubeconfig?.contextNames ?? []
  const ofTargets = uniq(compact(inputs.targets.map(({ place }) => place)))
  const nameOf = (place: string): string =>
    [...serverNames, ...contexts].includes(place)
      ? place
      : (kubeconfig?.contextFor({ name: place }, '') ?? refuseUnknown(place, [...serverNames, ...contexts]))

  // Where every target names its place, the kubeconfig needs no current context.
  const areAllPlaced = !findsTargets(inputs) && inputs.targets.every(({ place }) => place)
  const [first] = areAllPlaced && servers.size === 0 && !inputs.oidcAudience ? ofTargets : []
  const chosen = inputs.context
    ? matching(inputs.context, uniq([...serverNames, ...contexts]))
    : serverNames.length > 0
      ? serverNames
      : [
          first && (!inputs.imagesFrom || inputs.imagesFrom.place)
            ? nameOf(first)
            : (kubeconfig?.context().name ?? ''),
        ]
  refuseSeveral(inputs, chosen, servers.has(''))

  const { oidcAudience } = inputs
  const clusters =
    kubeconfig &&
    new Clusters(kubeconfig, {
      env,
      secrets,
      clock,
      signal,
      chosen,
      keepCurrent: inputs.operation !== 'status',
      mintToken: oidcAudience ? () => options.mintToken(oidcAudience) : undefined,
    })
  const lines: string[] = []
  const hasSeveral = chosen.length > 1 || ofTargets.length > 0
  const open = memoize((name: string): Site => {
    const access = servers.get(name) ?? (chosen.includes(name) ? servers.get('') : undefined)
    const cluster =
      clusters && contexts.includes(name) ? clusters.open(name) : absentCluster(clock, signal, name)
    if (!isAbsent(cluster)) lines.push(`Cluster: ${cluster.id} (context ${name})`)
    if (access) lines.push(`Argo CD: ${access.server}${servers.has(name) && name ? ` (${name})` : ''}`)
    return {
      place: (hasSeveral || !chosen.includes(name) ? name : '') || undefined,
      cluster,
      argoServer: access && new Applications(new ServerClient(access, options), signal),
    }
  })
  const own = chosen.map((name) => open(name)) as [Site, ...Site[]]
  const places = uniq(compact([...chosen, ...ofTargets, inputs.imagesFrom?.place]))
  const named = places.flatMap((place) => [place, nameOf(place)].map((it) => [it, open(nameOf(it))] as const))
  const onlyServer = kubeconfig ? undefined : servers.get('')?.server.replace(/^https?:\/\//, '')
  return {
    sites: new Sites(own, new Map(named), clusters),
    reached: {
      // A glob may match more tomorrow, and the name of a required check must stay.
      name: onlyServer ?? inputs.context?.replace(/\s*\n\s*/g, ', ') ?? chosen.join(', '),
      lines,
      warnings: uniq([...servers.values()].flatMap(warningsAbout)),
    },
  }
}

/** One that merely lies about on the runner may be of any cluster. */
function wantsKubeconfig(inputs: Inputs, servers: readonly string[]): boolean {
  const { kubeconfig, context = '', oidcAudience } = inputs
  return (
    Boolean(kubeconfig ?? oidcAudience) ||
    list(String)(context).some((pattern) => !servers.some(matcherOf(pattern))) ||
    kindsOf(inputs).some((kind) => familyOf(kind) !== 'argo')
  )
}

function readKubeconfig({ kubeconfig, oidcAudience }: Inputs, { env, secrets }: ClientOptions): Kubeconfig {
  if (oidcAudience && !env.ACTIONS_ID_TOKEN_REQUEST_URL)
    throw new Refusal('"oidc-audience" needs a GitHub job with the permission "id-token: write".')
  const read = new Kubeconfig(findKubeconfig(kubeconfig, env, secrets), secrets)
  // This throws what is wrong with it.
  if (read.contextNames.length === 0) read.context()
  return read
}

/** A name may hold a space or a comma, and is then no list. */
function matching(context: string, names: readonly string[]): string[] {
  if (names.includes(context)) return [context]
  const patterns = list(String)(context)
  if (patterns.length === 0) throw new Refusal('"context" is an empty list.')
  return uniq(
    patterns.flatMap((pattern) => {
      const matches = names.includes(pattern) ? [pattern] : names.filter(matcherOf(pattern))
      return matches.length > 0 ? matches.sort() : refuseUnknown(pattern, names)
    }),
  )
}

/** A star passes slashes, which the contexts of EKS and OpenShift have. */
function matcherOf(pattern: string): (name: string) => boolean {
  const isMatch = picomatch(pattern || ' ', { bash: true, dot: true, nonegate: true })
  return (name) => isMatch(name)
}

function refuseUnknown(place: string, names: readonly string[]): never {
  throw new Refusal(
    `There is no context "${place}" in the kubeconfig, and no "argocd-server" of that name. The step has: ${joinNames(names) || 'none'}.${didYouMean(place, names)}`,
  )
}

function refuseSeveral(inputs: Inputs, chosen: readonly string[], hasNamelessServer: boolean): void {
  if (chosen.length < 2) return
  if (hasNamelessServer)
    throw new Refusal(
      '"context" selects several places, so "argocd-server" must say which it serves, as name=URL.',
    )
  if (['preview', 'sweep'].includes(inputs.operation) || isAboutPreviews(inputs))
    throw new Refusal(`Previews live in one cluster, but "context" selects ${joinNames(chosen)}.`)
  if (inputs.imagesFrom && !inputs.imagesFrom.place)
    throw new Refusal(
      `The step has several places, so "images-from" must name one, as ${inputs.imagesFrom.name}@${chosen[0]}.`,
    )
}

function warningsAbout({ server, insecure }: ServerAccess): string[] {
  if (/^http:\/\/(?!(localhost|127\.[\d.]+|\[::1\])([:/]|$))/.test(server))
    return ['"argocd-server" starts with http://, so the token travels unencrypted.']
  return insecure
    ? ['With "argocd-insecure", whoever is on the way to the server can take the token. Prefer "argocd-ca".']
    : []
}
