import { pickBy } from 'es-toolkit/object'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { connectAs, kubeconfigFor, send } from '../admin.js'
import { callServer } from '../argocd-server.js'
import { JOB_TOKEN, type LoopbackGitHub } from '../github.js'
import type { Inputs } from '../runner.js'
import type { Scene } from '../scene.js'
import type { Rule, Setting } from './format.js'

/** Who started the job, and what its GitHub holds and allows. */
export function jobOf(
  { GITHUB_EVENT_PATH, ...given }: NodeJS.ProcessEnv,
  inputs: Inputs,
  github: LoopbackGitHub | undefined,
): Pick<Setting, 'env' | 'event' | 'github'> {
  const env = pickBy(given, (value) => value !== JOB_TOKEN)
  const readers = [...(github?.readers ?? [])].filter(([, token]) => token === inputs['source-token'])
  return structuredClone({
    env: Object.keys(env).length > 0 ? env : undefined,
    event: GITHUB_EVENT_PATH && (JSON.parse(readFileSync(GITHUB_EVENT_PATH, 'utf8')) as unknown),
    github: github && {
      permissions: github.permissions,
      readable: readers.map(([name]) => name),
      pulls: [...github.pulls.values()],
    },
  })
}

export async function mayReadSets({ lab }: Scene, token: string): Promise<boolean> {
  const access = { server: lab.argocd.server, ca: lab.authority.cert, token }
  const path = '/api/v1/account/can-i/applicationsets/get/*/*'
  return (await callServer<{ value: string }>(access, 'GET', path)).value === 'yes'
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
