import { attempt } from 'es-toolkit/util'
import { parse } from 'yaml'
import { tolerate } from '../../clients/http/api-error.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import { selects, type LabelSelector } from '../../model/label-selector.js'
import { APPLICATION } from '../../model/kinds.js'
import type { KubeObject } from '../../model/objects.js'
import { controllerNamespaceOf, type Application } from './application.js'
import type { SyncWindow } from './windows.js'

export const PROJECT = { group: APPLICATION.group, kind: 'AppProject' }

type Project = KubeObject<{ syncWindows?: SyncWindow[] }>

interface GlobalProject {
  projectName: string
  labelSelector?: LabelSelector
}

/**
 * The windows of the Application's project, and of those that `globalProjects` in argocd-cm adds to it.
 * Undefined if one of them may not be read.
 */
export async function windowsOfProject(
  cluster: Cluster,
  app: Application,
  globalProjects = '',
): Promise<SyncWindow[] | undefined> {
  const read = (name: string): Promise<Project | undefined> =>
    cluster.get<Project>({ ...PROJECT, namespace: controllerNamespaceOf(app), name })
  const projects = await projectsOf(app, globalProjects, read).catch(tolerate(403))
  return projects?.flatMap((project) => project?.spec?.syncWindows ?? [])
}

/** The Application's own project, and then the global ones that add to it. */
export async function projectsOf<T extends KubeObject>(
  app: Application,
  globalProjects: string,
  read: (name: string) => Promise<T | undefined>,
): Promise<(T | undefined)[]> {
  const own = await read(app.spec.project || 'default')
  const [, listed] = attempt(() => parse(globalProjects) as unknown)
  const inherited = (Array.isArray(listed) ? (listed as GlobalProject[]) : []).filter((it) =>
    selects(it.labelSelector ?? undefined, own?.metadata.labels),
  )
  return [own, ...(await Promise.all(inherited.map(({ projectName }) => read(projectName))))]
}
