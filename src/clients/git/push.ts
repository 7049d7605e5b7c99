import { Refusal } from '../../base/errors.js'
import { accessAdvice, isDenied, type Remote } from './remote.js'
import type { Repository } from './repository.js'
import { gist } from './store.js'

const OVERTAKEN = /\[rejected\]|cannot lock ref|failed to (lock|update ref)|incorrect old value/
const REFUSED_BY_RULE = /\[remote rejected\]/

/** A rule of the host's keeps this token from pushing to the branch. */
export class BranchRule extends Refusal {}

/** Never forces. False if another push has moved the branch first. */
export async function push(repository: Repository, commit: string, branch: string): Promise<boolean> {
  const { store, remote, history } = repository
  const exit = await store.persist([
    'push',
    '--porcelain',
    '--no-follow-tags',
    'origin',
    `${commit}:refs/heads/${branch}`,
  ])
  if (exit.ok) return true

  const said = `${exit.stdout.toString()}\n${exit.stderr}`
  if (OVERTAKEN.test(said)) {
    // The push that won may be this one, sent again after its answer was lost.
    const tip = await repository.resolveNow(`refs/heads/${branch}`)
    return history.hasRecent(commit, tip.commit)
  }
  if (REFUSED_BY_RULE.test(said)) {
    const why = gist(exit.stderr) || /\[remote rejected\] \((.*)\)/.exec(said)?.[1]
    throw new BranchRule(`A rule of ${remote.url} refuses the push to ${branch} (${why}).`, 'blocked')
  }
  throw refusedBy(remote, exit.stderr)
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
