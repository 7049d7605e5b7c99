import { noop } from 'es-toolkit/function'
import { joinNames } from '../../base/text.js'
import type { Branch } from '../../clients/git/repository.js'
import { describe } from '../../model/objects.js'
import { succeeded, type CommitReport } from '../../model/report.js'
import type { IntentTo } from '../../model/request.js'
import { repositoryOf, short } from '../../model/revisions.js'
import { idOfTarget, type GitSources } from '../../target/git-sources.js'
import type { Task } from '../../target/task.js'
import { pending } from '../../verdict/check.js'
import { during, type Outcome } from '../../verdict/prove.js'
import type { Delivered, Sent } from './delivery.js'
import { changesFor } from './deploys.js'
import type { Draft } from './draft.js'
import type { CommitPlan, WantedImages } from './plan.js'
import { syncCommits } from './proof.js'

/** One round of writing to Git, which several targets may be waiting for. */
export class Writing {
  readonly done: Promise<CommitPlan>
  hasEnded = false
  #delivered: Delivered = { sent: [] }
  readonly #listeners: (() => void)[] = []

  constructor(start: (onChange: (delivered: Delivered) => void) => Promise<CommitPlan>) {
    this.done = start((delivered) => {
      this.#delivered = delivered
      for (const listener of this.#listeners) listener()
    })
    void this.done.catch(noop).then(() => (this.hasEnded = true))
  }

  /** Calls the listener now, and before and after each push. */
  observe(listener: () => void): void {
    this.#listeners.push(listener)
    listener()
  }

  sentFor(sources: readonly GitSources[]): Sent[] {
    return this.#delivered.sent.filter((it) => isFor(sources, it))
  }

  inDoubtFor(sources: readonly GitSources[]): Draft | undefined {
    const { inDoubt } = this.#delivered
    return inDoubt && isFor(sources, inDoubt) ? inDoubt : undefined
  }
}

function isFor(sources: readonly GitSources[], { changes }: Draft): boolean {
  return sources.some((it) => changesFor(it, changes).length > 0)
}

/** One target's way from the writing to the proof of its commits. `landed` takes each commit that is on its branch. */
export async function seeThrough(
  task: Task,
  { dryRun, sync }: IntentTo<'commit' | 'revert'>,
  writing: Writing,
  sources: () => GitSources[],
  landed: Map<Branch, string>,
): Promise<Outcome> {
  const label = describe(task.target)
  const awaited = 'the change to be rendered and pushed'
  const publish = (): void => {
    const own = writing.sentFor(sources())
    for (const { branch, commit, pullRequest } of own) if (!pullRequest && !dryRun) landed.set(branch, commit)
    // A cancel or the deadline ends the report at once, so it has to allow for a push before that is answered.
    const changed = own.length > 0 || Boolean(writing.inDoubtFor(sources()))
    task.publish({ commits: own.map((it) => reportOf(it, landed.get(it.branch))), changed })
  }
  const ending = during(
    task,
    pending(dryRun ? 'the change is drafted' : 'Git has the change', awaited),
    writing.done,
  )
  writing.observe(() => {
    const draft = writing.inDoubtFor(sources())
    publish()
    task.publish({
      awaiting: [draft ? `the answer to the push of ${short(draft.commit)}, which may have landed` : awaited],
    })
  })
  await ending

  const [plan, own] = [await writing.done, writing.sentFor(sources())]
  const wantedImages = wantedIn(plan, sources())
  const images = joinNames([...new Set(wantedImages.flatMap((wanted) => wanted.images))]) || 'the change'
  const urls = own.flatMap(({ pullRequest }) => pullRequest?.url ?? [])
  if (dryRun)
    return succeeded(
      `${label}: ${own.length > 0 ? `a commit would set ${images}` : 'there is nothing to commit'}.`,
    )
  const notes = own.flatMap(({ pullRequest }) => pullRequest?.note ?? [])
  if (urls.length > 0 && task.goal.level === 'none')
    return succeeded([`${label}: ${joinNames(urls)} proposes ${images}.`, ...notes].join(' '))

  for (const { branch, pullRequest } of own) {
    if (!pullRequest) continue
    const merging = pullRequest.merged(task).then((commit) => landed.set(branch, commit))
    const check = pending('its pull request is merged', `${pullRequest.url} to be merged`, {
      awaitsPerson: true,
    })
    await during(task, check, merging).then(publish)
  }
  const { reverted } = plan
  if (reverted) await Promise.all(wantedImages.map(async ({ target }) => target.abandon?.(task, reverted)))
  const commits = joinNames([...landed.values()].map(short))
  task.log(commits ? `${commits} sets ${images}` : 'there is nothing to commit')
  const outcome = await syncCommits(task, sync, wantedImages, plan.tips, landed)
  const origin = plan.promotedFrom ? `, promoted from ${plan.promotedFrom}` : ''
  const said = commits
    ? `Commit ${commits} ${reverted ? 'went back to' : 'set'} ${images}${origin}.`
    : 'Git needed no change.'
  if ('stages' in outcome) return { ...outcome, say: (state) => `${said} ${outcome.say(state)}` }
  return outcome.result === 'succeeded' ? succeeded(`${said} ${outcome.message}`) : outcome
}

function reportOf({ branch, diff, pullRequest }: Sent, commit: string | undefined): CommitReport {
  const repository = repositoryOf(branch.repository.remote.url)
  return { repository, branch: branch.name, commit, pullRequest: pullRequest?.url, diff }
}

/** Two targets may share a child, and each has read it for itself. */
export function wantedIn({ wantedImages }: CommitPlan, sources: readonly GitSources[]): WantedImages[] {
  const ids = new Set(sources.map(idOfTarget))
  return wantedImages.filter(({ target }) => ids.has(idOfTarget(target)))
}
