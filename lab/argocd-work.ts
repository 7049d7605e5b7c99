import { lifetime } from '../src/base/lifetime.js'
import { APPLICATION } from '../src/model/kinds.js'
import { annotationOf } from '../src/model/objects.js'
import type { Scene } from './scene.js'

export interface Work {
  refreshes: number
  /** Of the application controller. Each compares the Application, or updates its tree of resources. */
  passes: number
  /** How often the repo server asked Git where a branch is, which a comparison with the newest commit does. */
  lookups: number
}

/** What Argo CD did while `cause` ran. The passes are of all Applications, so the lab must be idle otherwise. */
export async function workCausedBy(
  { lab, cluster, repo, name }: Scene,
  cause: () => Promise<unknown>,
): Promise<Work> {
  const life = lifetime()
  const apps = await cluster.within(life.signal).collection({ ...APPLICATION, namespace: 'argocd' })
  const refreshing = new Set<string>()
  let refreshes = 0
  apps.subscribe(
    {
      onEvent(app) {
        const { name: own } = app.metadata
        if (!own.startsWith(name) || !annotationOf(app, 'argocd.argoproj.io/refresh')) refreshing.delete(own)
        else if (!refreshing.has(own)) {
          refreshing.add(own)
          refreshes++
        }
      },
      onFailure: console.error,
    },
    life.signal,
  )
  const counters = (): Promise<[number, number]> =>
    Promise.all([
      sumOf(lab.argocd.metrics.controller, 'argocd_app_reconcile_count{'),
      sumOf(
        lab.argocd.metrics.repoServer,
        `argocd_git_request_total{repo="${repo.url}",request_type="ls-remote"}`,
      ),
    ])
  const before = await counters()
  await cause()
  const after = await counters()
  life.abort()
  return { refreshes, passes: after[0] - before[0], lookups: after[1] - before[1] }
}

async function sumOf(url: string, series: string): Promise<number> {
  const lines = (await (await fetch(url)).text()).split('\n').filter((line) => line.startsWith(series))
  return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0)
}
