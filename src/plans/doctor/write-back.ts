import { Refusal } from '../../base/errors.js'
import type { Task } from '../../target/task.js'
import { checkPushAccess } from '../../clients/git/push.js'
import type { GitHub } from '../../forge/client.js'
import { nameOnGitHub } from '../../forge/context.js'
import { repositoryOf } from '../../model/revisions.js'
import { pinned, Tips } from '../write-back/tips.js'
import { readTargets } from '../write-back/write-back.js'
import type { Checkup } from './checkup.js'
import { probe } from './token.js'

/** Throws what would keep `write-back` from pushing for the task's target. */
export async function examineWriteBack(checkup: Checkup, task: Task, github: GitHub): Promise<void> {
  const tips = new Tips(task.renderer.tools.git)
  for (const { homes } of await readTargets(task, task.target)) {
    const branches = (await Promise.all(homes.map((git) => tips.of(git)))).flatMap(
      ({ branch }) => branch ?? [],
    )
    if (homes[0] && branches.length === 0) throw pinned(homes[0])
    // Only one of several repositories has to take the image.
    const allowed = branches.map(({ repository }) => checkPushAccess(repository).then(() => repository))
    const { remote } = await Promise.any(allowed).catch(({ errors: [first] }: AggregateError) => {
      throw first ?? new Error('it reads no Git repository.')
    })
    if (task.request.writeBack === 'pull-request') {
      const name = nameOnGitHub(remote.url, github.context)
      if (!name)
        throw new Refusal(`${remote.url} is not on this GitHub, so it takes only "write-back: commit".`)
      if (!(await probe(github, 'pull-requests: write', name)))
        throw new Refusal(`the token needs the permission "pull-requests: write" on ${name}.`)
    }
    checkup.note(`Git: ${repositoryOf(remote.url)}`, 'ok', 'takes pushes. Branch rules are not checked')
  }
}
