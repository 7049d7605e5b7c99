import { messageOf, Refusal } from '../../base/errors.js'
import { checkPushAccess } from '../../clients/git/push.js'
import { pinned, Tips } from '../../edit/tips.js'
import type { GitHub } from '../../forge/client.js'
import { nameOnGitHub } from '../../forge/context.js'
import { describe, type Ref } from '../../model/objects.js'
import type { IntentTo, Request } from '../../model/request.js'
import { repositoryOf } from '../../model/revisions.js'
import type { Services } from '../../run/run.js'
import type { GitSources } from '../../target/git-sources.js'
import type { Task } from '../../target/task.js'
import { plannerOfDeploy } from '../write-back/planners.js'
import { unlessHeld } from '../write-back/holds.js'
import { imagesLiveIn } from '../write-back/live-images.js'
import { about } from '../write-back/plan.js'
import { WrittenTarget } from '../write-back/written-target.js'
import type { Checkup } from './checkup.js'
import { probe } from './token.js'

/** Checks that `write-back` may push for these targets. With images, it drafts the commit, and throws what the step would. */
export async function examineWriteBack(
  checkup: Checkup,
  task: Task,
  refs: readonly Ref[],
  request: Request,
  intent: IntentTo<'commit'>,
  services: Services & { sourceGitHub: GitHub },
): Promise<void> {
  const tips = new Tips(services.git)
  const targets = await Promise.all(refs.map((ref) => about({ ref }, WrittenTarget.read(task.beside(ref)))))
  const examine = async ({ homes }: GitSources): Promise<void> => {
    const branches = (await Promise.all(homes.map((git) => tips.of(git)))).flatMap(
      ({ branch }) => branch ?? [],
    )
    if (homes[0] && branches.length === 0) throw pinned(homes[0])
    // Only one of several repositories has to take the image.
    const allowed = branches.map(({ repository }) => checkPushAccess(repository).then(() => repository))
    const { remote } = await Promise.any(allowed).catch(({ errors: [first] }: AggregateError) => {
      throw first ?? new Error('it reads no Git repository.')
    })
    if (intent.writeBack === 'pull-request') await examinePullRequests(services.sourceGitHub, remote.url)
    checkup.note(`Git: ${repositoryOf(remote.url)}`, 'ok', 'takes pushes. Branch rules are not checked')
  }
  for (const sources of targets.flatMap(({ own }) => own))
    await examine(sources).catch((error: unknown) =>
      checkup.note(describe(sources.ref), 'failed', messageOf(error)),
    )
  if (intent.images.length === 0 && !intent.imagesFrom) return
  const source = intent.imagesFrom && (await imagesLiveIn(intent.imagesFrom, request, services))
  const own = targets.flatMap((it) => it.own)
  await unlessHeld(plannerOfDeploy(task, targets, intent, source), own, intent.writeBack)(tips)
}

async function examinePullRequests(github: GitHub, url: string): Promise<void> {
  const name = nameOnGitHub(url, github.context)
  if (!name) throw new Refusal(`${url} is not on this GitHub, so it takes only "write-back: commit".`)
  if (!(await probe(github, 'pull-requests: write', name)))
    throw new Refusal(`the token needs the permission "pull-requests: write" on ${name}.`)
}
