import { randomUUID } from 'node:crypto'
import { statusText } from './checks.js'
import { GitHubError, type GitHub } from './client.js'
import { createOnce } from './create-once.js'

const PERMISSION = 'deployments: write'

export interface Environment {
  name: string
  /** A preview's namespace, which tells its deployments from those of other previews in the same environment. */
  preview?: string
}

type State = 'in_progress' | 'success' | 'failure' | 'error' | 'inactive'

const taskOf = (preview: string | undefined): string => (preview ? `deploy:${preview}` : 'deploy')

export async function createDeployment(
  github: GitHub,
  { name, preview }: Environment,
  ref: string,
): Promise<number> {
  const id = randomUUID()
  const place = { task: taskOf(preview), environment: name }
  const deployment = {
    ...place,
    ref,
    payload: { id },
    transient_environment: preview !== undefined,
    // By default GitHub would merge the default branch into the ref, and wait for this very job's check.
    auto_merge: false,
    required_contexts: [],
  }
  const made = await github.ask(PERMISSION, ({ rest: { repos } }, repo) =>
    createOnce(
      async (once) => (await repos.createDeployment({ ...repo, ...deployment, ...once })).data,
      async () =>
        (await repos.listDeployments({ ...repo, ...place })).data.find(({ payload }) =>
          JSON.stringify(payload).includes(id),
        ),
    ),
  )
  if ('id' in made) return made.id
  throw new GitHubError(`GitHub made no deployment (${made.message})`)
}

export async function setDeploymentState(
  github: GitHub,
  id: number,
  state: State,
  message: string,
  url?: string,
): Promise<void> {
  const status = {
    deployment_id: id,
    state,
    description: statusText(message),
    log_url: github.context.runUrl,
    environment_url: url || undefined,
  }
  await github.ask(PERMISSION, (octokit, repo) =>
    octokit.rest.repos.createDeploymentStatus({ ...repo, ...status }),
  )
}

/** GitHub retires no transient deployment by itself. Those of a preview may each be in another environment. */
export async function retireDeployments(
  github: GitHub,
  preview: string,
  message: string,
  before = Infinity,
): Promise<void> {
  const task = taskOf(preview)
  const all = await github.ask(PERMISSION, (octokit, repo) =>
    octokit.paginate(octokit.rest.repos.listDeployments, {
      ...repo,
      task,
      per_page: 100,
    }),
  )
  const earlier = all
    .filter((deployment) => deployment.task === task && deployment.id < before)
    .sort((a, b) => b.id - a.id)
  for (const { id } of earlier) {
    const { data } = await github.ask(PERMISSION, (octokit, repo) =>
      octokit.rest.repos.listDeploymentStatuses({ ...repo, deployment_id: id, per_page: 1 }),
    )
    // Each success retires all before it, so the first inactive one ends the search.
    if (data[0]?.state === 'inactive') return
    await setDeploymentState(github, id, 'inactive', message)
  }
}
