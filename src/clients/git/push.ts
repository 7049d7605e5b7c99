import { sleep } from '../../base/clock.js'
import { Refusal } from '../../base/errors.js'
import { short } from '../../model/revisions.js'
import { accessAdvice, isDenied, type Remote } from './remote.js'
import type { Repository } from './repository.js'
import { gist, PASSING_FAULT } from './store.js'

const OVERTAKEN = /\[rejected\]|cannot lock ref|failed to (lock|update ref)|incorrect old value/
const REFUSED_BY_RULE = /\[remote rejected\]/
export const MOST_TRIES = 4
export const PAUSE_MS = 1_000
/** As long as the step bears with a cluster that has stopped answering. */
const OUTAGE_MS = 120_000

/** A rule of the host's keeps this token from pushing to the branch. */
export class BranchRule extends Refusal {}

/** The host went silent, and may have taken the push. */
export class PushInDoubt extends Refusal {}

/**
 * Never forces. False if another push has moved the branch first. Any other refusal than a PushInDoubt means that the
 * branch does not have the commit. Once `signal` has aborted, it sends nothing more, but still finds that out.
 */
export async function push(
  repository: Repository,
  commit: string,
  branch: string,
  signal: AbortSignal,
): Promise<boolean> {
  const { store, remote } = repository
  const args = ['push', '--porcelain', '--no-follow-tags', 'origin', `${commit}:refs/heads/${branch}`]
  for (let tries = 1; ; tries++) {
    signal.throwIfAborted()
    const { ok, stdout, stderr } = await store.attempt(args)
    if (ok) return true
    const said = `${stdout.toString()}\n${stderr}`
    const isOvertaken = OVERTAKEN.test(said)
    if (REFUSED_BY_RULE.test(said) && !isOvertaken) {
      const why = gist(stderr) || /\[remote rejected\] \((.*)\)/.exec(said)?.[1]
      throw new BranchRule(`A rule of ${remote.url} refuses the push to ${branch} (${why}).`, 'blocked')
    }
    if (tries === 1 && !isOvertaken && isDenied(stderr)) throw refusedBy(remote, stderr)
    // The push that won may be this one: Git itself sends a request again when a connection drops.
    if (await isOnBranch(repository, commit, branch)) return true
    if (isOvertaken) return false
    if (tries === MOST_TRIES || !PASSING_FAULT.test(stderr)) throw refusedBy(remote, stderr)
    await sleep(store.environment.clock, PAUSE_MS * tries, signal)
  }
}

function isOnBranch(repository: Repository, commit: string, branch: string): Promise<boolean> {
  return lookAfterPush(repository, `The push of ${short(commit)} to ${branch}`, async () => {
    const tip = await repository.tipOf(branch)
    return tip === commit || (tip !== undefined && (await repository.history.hasRecent(commit, tip)))
  })
}

/** Looks until the host answers, for what became of a push. */
export async function lookAfterPush<T>(
  repository: Repository,
  push: string,
  look: () => Promise<T>,
): Promise<T> {
  const { clock, signal } = repository.store.environment
  const givesUpAt = clock.now() + OUTAGE_MS
  for (;;) {
    try {
      return await look()
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      if (clock.now() >= givesUpAt)
        throw new PushInDoubt(`${push} got no answer, and may have landed. ${error.message}`, 'unknown')
    }
    await sleep(clock, PAUSE_MS, signal)
  }
}

/** A host checks the token before it hears what is pushed, and this pushes nothing. */
export async function checkPushAccess({ store, remote }: Repository): Promise<void> {
  const { ok, stderr } = await store.persist(['push', '--dry-run', 'origin', 'refs/none/*:refs/none/*'])
  if (!ok) throw refusedBy(remote, stderr)
}

function refusedBy(remote: Remote, stderr: string): Refusal {
  const advice = isDenied(stderr) ? ` ${accessAdvice(remote, 'write')}` : ''
  return new Refusal(`Git could not push to ${remote.url} (${gist(stderr)}).${advice}`)
}
