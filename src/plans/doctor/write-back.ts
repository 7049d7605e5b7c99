import { compact } from 'es-toolkit/array'
import { messageOf, Refusal } from '../../base/errors.js'
import { count, joinNames } from '../../base/text.js'
import { checkPushAccess } from '../../clients/git/push.js'
import { pinned, Tips } from '../../edit/tips.js'
import type { Branch } from '../../clients/git/repository.js'
import type { Demands } from '../../forge/branch-rules.js'
import { nameOfRemote } from '../../forge/context.js'
import { describe, type Ref } from '../../model/objects.js'
import type { IntentTo, Request } from '../../model/request.js'
import { repositoryOf } from '../../model/revisions.js'
import type { Services } from '../../run/run.js'
import type { GitSources } from '../../target/git-sources.js'
import type { Task } from '../../target/task.js'
import { obstaclesIn, unstartedChecks } from '../write-back/branch-rules.js'
import { plannerOfDeploy } from '../write-back/planners.js'
import { unlessHeld } from '../write-back/holds.js'
import { imagesLiveIn } from '../write-back/live-images.js'
import { about } from '../write-back/plan.js'
import { Sender, type SourceForge } from '../write-back/sender.js'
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
  services: Services & SourceForge,
): Promise<void> {
  const tips = new Tips(services.git)
  const sender = new Sender({ ...services, signal: task.signal }, intent, {
    goal: request.goal,
    warn: () => {},
  })
  const targets = await Promise.all(refs.map((ref) => about({ ref }, WrittenTarget.read(task.beside(ref)))))
  const examine = async ({ homes }: GitSources): Promise<void> => {
    const branches = (await Promise.all(homes.map((git) => tips.of(git)))).flatMap(
      ({ branch }) => branch ?? [],
    )
    if (homes[0] && branches.length === 0) throw pinned(homes[0])
    // Only one of several repositories has to take the image.
    const allowed = branches.map((it) => checkPushAccess(it.repository).then(() => it))
    const branch = await Promise.any(allowed).catch(({ errors: [first] }: AggregateError) => {
      throw first ?? new Error('it reads no Git repository.')
    })
    await examineBranch(checkup, sender, branch)
  }
  for (const sources of targets.flatMap(({ own }) => own))
    await examine(sources).catch((error: unknown) =>
      checkup.note(describe(sources.ref), 'failed', messageOf(error)),
    )
  if (intent.images.length === 0 && !intent.imagesFrom) return
  const source =
    intent.imagesFrom && (await imagesLiveIn({ ...intent, imagesFrom: intent.imagesFrom }, request, services))
  const own = targets.flatMap((it) => it.own)
  const planner = unlessHeld(plannerOfDeploy(task, targets, intent, source), own, intent.writeBack)
  // A branch that has been faulted already would be faulted again.
  await (checkup.findings.some(({ is }) => is === 'failed') ? planner : sender.unlessUnsendable(planner))(
    tips,
  )
}

async function examineBranch(checkup: Checkup, sender: Sender, branch: Branch): Promise<void> {
  const {
    inputs,
    forge: { sourceGitHub: github },
  } = sender
  const { url } = branch.repository.remote
  const what = `Git: ${repositoryOf(url)}`
  if (!nameOfRemote(url, github.context) && inputs.writeBack === 'commit' && !inputs.signCommits)
    return checkup.note(what, 'ok', "takes pushes. Only this GitHub's branch rules can be checked")
  const name = sender.nameOf(branch)
  if (inputs.writeBack === 'pull-request' && !(await probe(github, 'pull-requests: write', name)))
    throw new Refusal(`the token needs the permission "pull-requests: write" on ${name}.`)
  checkup.note(what, 'ok', 'takes pushes')

  const title = `Rules of ${branch.name} in ${name}`
  const rules = await sender
    .rulesOf(branch)
    .catch((error: unknown) => checkup.note(title, 'limited', messageOf(error)))
  if (!rules) return
  const obstacles = obstaclesIn(rules, branch.name, inputs, sender.step.goal.level !== 'none')
  const isProposed = inputs.writeBack === 'pull-request'
  const doubt = (isProposed || rules.ofPush.pullRequest) && unstartedChecks(rules, branch.name)
  if (obstacles.length > 0) checkup.note(title, 'failed', compact([...obstacles, doubt]).join(' '))
  else if (doubt) checkup.note(title, 'limited', doubt)
  else checkup.note(title, 'ok', spell(isProposed ? rules.ofMerge : rules.ofPush))
}

function spell({ signatures, pullRequest, reviews, checks }: Demands): string {
  const all = compact([
    signatures && 'signed commits',
    pullRequest && 'a pull request',
    reviews > 0 && count(reviews, 'review'),
    ...checks.map((name) => `the check "${name}"`),
  ])
  return all.length > 0
    ? `demand ${joinNames(all)}, which these inputs allow for`
    : 'demand nothing of this token'
}
