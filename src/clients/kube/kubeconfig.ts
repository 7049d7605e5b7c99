import {
  newClusters,
  newContexts,
  newUsers,
  type Cluster,
  type User,
} from '@kubernetes/client-node/dist/config_types.js'
import { loadAll, YAMLException } from 'js-yaml'
import { basename, dirname, resolve } from 'node:path'
import { Refusal } from '../../base/errors.js'
import type { Secrets } from '../../base/secrets.js'
import { didYouMean, joinNames } from '../../base/text.js'
import { FOR_KUBECONFIGS } from '../../base/yaml-schemas.js'
import { readingProblem, withPlainLineEnds } from '../../base/yaml-text.js'
import type { KubeconfigText } from './kubeconfig-source.js'

export interface ExecConfig {
  apiVersion?: string
  command?: string
  args?: string[] | null
  env?: { name: string; value: string }[] | null
  installHint?: string
  provideClusterInfo?: boolean
}

/** The keys that kubectl reads and client-node drops. */
interface UserExtras {
  tokenFile?: string
  'as-groups'?: string[]
  'as-uid'?: string
  'as-user-extra'?: Record<string, string[]>
}

export interface KubeUser extends Omit<User, 'exec' | 'authProvider'>, UserExtras {
  exec?: ExecConfig
  authProvider?: { name?: string; config?: Record<string, string> }
}

export interface KubeCluster extends Cluster {
  /** What an exec plugin needs to know about this cluster, such as an audience. */
  execConfig?: unknown
}

export interface KubeContext {
  name: string
  namespace: string
  cluster: KubeCluster
  user: KubeUser
}

interface RawKubeconfig {
  clusters?: { name?: string; cluster?: { extensions?: { name?: string; extension?: unknown }[] | null } }[]
  contexts?: unknown
  users?: { name?: string; user?: UserExtras }[]
  'current-context'?: string
}

const EXEC_EXTENSION = 'client.authentication.k8s.io/exec'
const SKIP_INVALID = { onInvalidEntry: 'filter' } as const

/** One or more kubeconfig files, merged as kubectl does: the first to define a name wins. */
export class Kubeconfig {
  readonly #clusters: KubeCluster[] = []
  readonly #users: KubeUser[] = []
  readonly #contexts: ReturnType<typeof newContexts> = []
  #current?: string

  constructor(texts: readonly KubeconfigText[], secrets: Secrets) {
    for (const text of texts) this.#merge(text)
    for (const user of this.#users) {
      const provided = user.authProvider?.config ?? {}
      const tokens = ['id-token', 'refresh-token', 'access-token', 'client-secret'].map(
        (key) => provided[key],
      )
      const settings = (user.exec?.env ?? [])
        .filter(({ name }) => /secret|token|password/i.test(name))
        .map(({ value }) => value)
      for (const credential of [user.token, user.password, user.keyData, ...tokens, ...settings]) {
        secrets.addCredential(credential?.toString())
      }
    }
    for (const { proxyUrl } of this.#clusters) secrets.addCredential(proxyUrl?.match(/\/\/[^:/]*:(.*)@/)?.[1])
  }

  get contextNames(): string[] {
    return [...new Set(this.#contexts.map(({ name }) => name))]
  }

  context(wanted?: string): KubeContext {
    const names = this.contextNames
    const name = wanted ?? this.#current ?? (names.length === 1 ? names[0] : undefined)
    if (names.length === 0) {
      throw new Refusal(
        'The kubeconfig has no usable context. "kubectl config view --minify --flatten" prints one.',
      )
    }
    if (!name)
      throw new Refusal(
        `The kubeconfig has no current context. Set "context" to one of: ${joinNames(names)}.`,
      )
    const context = this.#contexts.find((it) => it.name === name)
    if (!context) {
      throw new Refusal(
        `The kubeconfig has no context "${name}". It has: ${joinNames(names)}.${didYouMean(name, names)}`,
      )
    }
    const cluster = this.#clusters.find((it) => it.name === context.cluster)
    if (!cluster) {
      throw new Refusal(
        `Context "${name}" names the cluster "${context.cluster}", but the kubeconfig has no server for it.`,
      )
    }
    if (!/^https?:\/\//.test(cluster.server) || !URL.canParse(cluster.server)) {
      throw new Refusal(`The server of cluster "${cluster.name}" is not a URL such as https://host:6443.`)
    }
    const user = this.#users.find((it) => it.name === context.user)
    return { name, namespace: context.namespace ?? 'default', cluster, user: user ?? { name: '' } }
  }

  /** The context that reaches an Argo CD destination; the preferred one if several do. */
  contextFor(destination: { server?: string; name?: string }, preferred: string): string | undefined {
    // Amazon's managed Argo CD gives a cluster's ARN as its server, which is also its name in a kubeconfig.
    const { server, name = '' } = destination.server?.startsWith('arn:')
      ? { name: destination.server }
      : destination
    const matches = this.#contexts.filter((context) => {
      const cluster = this.#clusters.find((it) => it.name === context.cluster)
      if (!cluster) return false
      return server
        ? plainUrl(cluster.server) === plainUrl(server)
        : [context.name, cluster.name].includes(name)
    })
    return (matches.find((context) => context.name === preferred) ?? matches[0])?.name
  }

  #merge({ text, path }: KubeconfigText): void {
    const raw = parse(withPlainLineEnds(text), path ? `The kubeconfig ${path}` : 'The kubeconfig')
    const absolute = (file: string | undefined): string | undefined =>
      file ? resolve(path ? dirname(path) : '.', file) : undefined

    this.#current ??= raw['current-context'] || undefined
    this.#contexts.push(...newContexts(raw.contexts, SKIP_INVALID))
    for (const cluster of newClusters(raw.clusters, SKIP_INVALID)) {
      const extensions = raw.clusters?.find((it) => it?.name === cluster.name)?.cluster?.extensions
      const execConfig = extensions?.find((it) => it?.name === EXEC_EXTENSION)?.extension
      this.#clusters.push({ ...cluster, caFile: absolute(cluster.caFile), execConfig })
    }
    for (const user of newUsers(raw.users, SKIP_INVALID) as KubeUser[]) {
      const extras = raw.users?.find((it) => it?.name === user.name)?.user
      const command = user.exec?.command
      const isPath = command && basename(command) !== command
      this.#users.push({
        ...extras,
        ...user,
        certFile: absolute(user.certFile),
        keyFile: absolute(user.keyFile),
        tokenFile: absolute(extras?.tokenFile),
        exec: user.exec && { ...user.exec, command: isPath ? absolute(command) : command },
      })
    }
  }
}

/** Without the default port, the last slash, or capitals in the host. */
function plainUrl(url: string): string {
  return (URL.canParse(url) ? new URL(url).href : url).replace(/\/$/, '')
}

function parse(text: string, what: string): RawKubeconfig {
  let raw: unknown
  try {
    raw = loadAll(text, undefined, { schema: FOR_KUBECONFIGS })[0] ?? {}
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error
    const problem = `line ${error.mark.line + 1}, ${readingProblem(text, error)}`
    throw new Refusal(
      `${what} is not valid YAML or JSON: ${problem}. Store the file unchanged, or as base64.`,
    )
  }
  if (typeof raw !== 'object' || Array.isArray(raw)) {
    throw new Refusal(`${what} is not a mapping with clusters, contexts and users.`)
  }
  return raw as RawKubeconfig
}
