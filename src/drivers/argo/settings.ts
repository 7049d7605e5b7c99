import { memoize } from 'es-toolkit/function'
import type { Applications } from '../../clients/argocd/applications.js'
import { tolerate } from '../../clients/http/api-error.js'
import { groupKind, type Kind, type KubeObject, type Ref } from '../../model/objects.js'
import type { Task } from '../../target/task.js'

/** What Argo CD's own configuration changes about an Application. Empty where it cannot be read. */
export interface ArgoSettings {
  /** Of its web interface. */
  url?: string
  buildOptions?: string
  /** As YAML. The server applies them by itself. */
  globalProjects?: string
  /** By kind, the YAML of the differences that it ignores in every Application. */
  ignoreDifferences: [Kind, string][]
  /** Whether it has a health check for the kind. It does not publish those that are built in. */
  hasHealthCheck: (kind: Kind) => boolean
}

const IGNORE = /^resource\.customizations\.ignoreDifferences\.(?:(?<group>.*)_)?(?<kind>[^_]+)$/

/** One read of argocd-cm for all the Applications of a step. */
export class SettingsInCluster {
  readonly in: (namespace: string) => Promise<ArgoSettings>

  constructor(taskFor: (target: Ref) => Pick<Task, 'cluster'>) {
    this.in = memoize(async (namespace: string) => {
      const ref = { group: '', kind: 'ConfigMap', namespace, name: 'argocd-cm' }
      const settings = await taskFor(ref)
        .cluster.get<KubeObject & { data?: Record<string, string> }>(ref)
        .catch(tolerate(403))
      return settingsIn(settings?.data ?? {})
    })
  }
}

function settingsIn(data: Record<string, string>): ArgoSettings {
  return {
    url: data.url,
    buildOptions: data['kustomize.buildOptions'],
    globalProjects: data.globalProjects,
    ignoreDifferences: Object.entries(data).flatMap(([key, text]): [Kind, string][] => {
      const { group = '', kind } = IGNORE.exec(key)?.groups ?? {}
      return kind ? [[kind === 'all' ? { group: '*', kind: '*' } : { group, kind }, text]] : []
    }),
    hasHealthCheck: ({ group, kind }) =>
      `resource.customizations.health.${group}_${kind}` in data ||
      new RegExp(`${group}/${kind}"?:\\s+health\\.lua`).test(data['resource.customizations'] ?? ''),
  }
}

export async function settingsOnServer(applications: Applications): Promise<ArgoSettings> {
  const { url, kustomizeOptions, resourceOverrides = {} } = await applications.settings()
  return {
    url: url || applications.client.api.server,
    buildOptions: kustomizeOptions?.BuildOptions,
    ignoreDifferences: Object.entries(resourceOverrides).map(([key, { ignoreDifferences = '' }]) => {
      const [kind = '', group = ''] = key.split('/').reverse()
      return [{ group, kind }, ignoreDifferences]
    }),
    hasHealthCheck: (kind) => Boolean(resourceOverrides[groupKind(kind)]?.['health.lua']),
  }
}
