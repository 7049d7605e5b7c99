import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { connectAs, kubeconfigFor, send } from '../admin.js'
import type { Repository } from '../repository.js'
import type { Scene } from '../scene.js'
import type { Rule, Setting } from './format.js'

/** Each commit's history, for a step that has a GitHub to ask. */
export async function ancestryOf(repo: Repository, { origin }: Setting): Promise<Setting['ancestry']> {
  if (!origin.repository) return undefined
  const history = async (of: string): Promise<string[]> =>
    (await repo.git('rev-list', of).catch(() => '')).split('\n').filter(Boolean)
  const ancestry: Record<string, string[]> = {}
  for (const commit of await history('--all')) ancestry[commit] = await history(commit)
  return ancestry
}

/** The user's rules in each namespace, and under '' those that hold everywhere. */
export async function permissionsOf(
  { lab, workspace }: Scene,
  token: string,
  namespaces: Iterable<string>,
): Promise<Setting['user']> {
  const file = join(workspace, '.kubeconfig')
  const server = { server: lab.server, 'certificate-authority-data': btoa(lab.authority.cert) }
  writeFileSync(file, JSON.stringify(kubeconfigFor(server, { token })))
  const cluster = connectAs(file)
  const review = async <T>(path: string, spec?: object): Promise<T> =>
    (await send<{ status: T }>(cluster, 'POST', path, { spec })).status

  const rules: Record<string, Rule[]> = {}
  for (const namespace of new Set(['', ...namespaces])) {
    const { resourceRules } = await review<{ resourceRules: Rule[] }>(
      '/apis/authorization.k8s.io/v1/selfsubjectrulesreviews',
      { namespace: namespace || 'no-such-namespace' },
    )
    rules[namespace] = resourceRules.filter(({ resources }) => !resources[0]?.startsWith('selfsubject'))
  }
  const { userInfo } = await review<{ userInfo: { username: string } }>(
    '/apis/authentication.k8s.io/v1/selfsubjectreviews',
  )
  return { name: userInfo.username, rules }
}
