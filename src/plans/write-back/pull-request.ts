import { once } from 'es-toolkit/function'
import { createHash } from 'node:crypto'
import { sleep, type Clock } from '../../base/clock.js'
import { Refusal } from '../../base/errors.js'
import { fenced } from '../../base/escape.js'
import { clip } from '../../base/text.js'
import { push } from '../../clients/git/push.js'
import { GitHubError, type GitHub } from '../../forge/client.js'
import { nameOnGitHub } from '../../forge/context.js'
import { Proposals } from '../../forge/proposals.js'
import { short } from '../../model/revisions.js'
import type { Send } from './delivery.js'
import { draftOn } from './draft.js'

export interface Forge {
  github: GitHub
  clock: Clock
  /** Ends with the step. */
  signal: AbortSignal
}

const FIRST_PAUSE_MS = 1_000
/** A job's token has 1,000 requests an hour. */
const LONGEST_PAUSE_MS = 15_000

/** Keeps one pull request open for a topic. A later run adds its commit to that one. */
export function proposeDraft(around: Forge, topic: { name: string; identity: string }): Send {
  return async (draft, signal) => {
    const { branch, message } = draft
    const { repository } = branch
    const { context } = around.github
    const isHere = repository.remote.url.startsWith(`${new URL(context.serverUrl).origin}/`)
    const name = isHere && nameOnGitHub(repository.remote.url, context)
    if (!name)
      throw new Refusal(
        `${repository.remote.url} is not on this GitHub, so it takes only "write-back: commit".`,
      )
    const proposals = new Proposals(around.github, name, branch.name)
    const digest = createHash('sha256').update(`${branch.name} ${topic.identity}`).digest('hex')
    const prefix = `gitops-sync/${topic.name.replace(/[^\w-]/g, '-').slice(0, 80)}-${digest.slice(0, 8)}-`

    const open = await proposals.findOpen(prefix)
    // A new name each time, since the branch of one that was squashed or closed cannot be built on.
    const head = open?.head ?? prefix + short(draft.changes[0]?.base)
    const tip = await repository.tipOf(head)
    const commit = tip ? (await draftOn(branch, tip, draft))?.commit : draft.commit
    if (commit && !(await push(repository, commit, head, signal))) return undefined

    const [title = '', ...lines] = message.split('\n')
    const text = { title: clip(title, 250), body: fenced(clip(lines.join('\n').trim(), 60_000)) }
    const { number, url } = await (open ? proposals.update(open, text) : proposals.open(head, text))
    return { ...draft, pullRequest: { url, merged: once(() => mergeOf(around, proposals, number)) } }
  }
}

async function mergeOf({ clock, signal }: Forge, proposals: Proposals, number: number): Promise<string> {
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(LONGEST_PAUSE_MS, pause * 1.25)) {
    await sleep(clock, pause, signal)
    const now = await proposals.get(number).catch((error: unknown) => {
      if (error instanceof GitHubError && error.retryAfterMs)
        return sleep(clock, error.retryAfterMs, signal).then(() => undefined)
      // A review may take longer than an outage does.
      if (error instanceof GitHubError && (error.status ?? 500) >= 500) return undefined
      throw error
    })
    if (now?.mergeCommit) return now.mergeCommit
    if (now?.isClosed) throw new Refusal(`${now.url} was closed without being merged.`)
  }
}
