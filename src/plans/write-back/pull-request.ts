import { once } from 'es-toolkit/function'
import { createHash } from 'node:crypto'
import { Refusal } from '../../base/errors.js'
import { fenced } from '../../base/escape.js'
import { clip } from '../../base/text.js'
import { Merging } from '../../forge/merging.js'
import { Proposals, type Proposal } from '../../forge/proposals.js'
import { short } from '../../model/revisions.js'
import { AutoMerge, holdsOnly } from './auto-merge.js'
import type { Sent } from './delivery.js'
import { draftOn, type Draft } from './draft.js'
import { poll } from './poll.js'
import type { Sender } from './sender.js'

/** What a pull request is about. `name` is for people, and `identity` tells it from others. */
export interface Topic {
  name: string
  identity: string
}

/** Keeps one pull request open for a topic. A later run adds its commit to that one. */
export async function proposeDraft(
  sender: Sender,
  topic: Topic,
  draft: Draft,
  signal: AbortSignal,
): Promise<Sent | undefined> {
  const {
    forge,
    inputs: { autoMerge: method },
  } = sender
  const { branch, message } = draft
  const repository = sender.nameOf(branch)
  const proposals = new Proposals(forge.sourceGitHub, repository, branch.name)
  const mergingOf = ({ number, url }: Proposal): Merging =>
    new Merging(forge.sourceGitHub, { repository, number, url })
  const digest = createHash('sha256').update(`${branch.name} ${topic.identity}`).digest('hex')
  const prefix = `gitops-sync/${topic.name.replace(/[^\w-]/g, '-').slice(0, 80)}-${digest.slice(0, 8)}-`

  const candidates = await proposals.findOpen(prefix)
  const open = method ? await firstToMerge(candidates, draft, mergingOf) : candidates[0]
  // An earlier run's auto-merge was for that run's commit. Where it has merged that meanwhile, the edit is made anew.
  if (open && (method || open.mergesItself) && (await mergingOf(open).hold()).mergeCommit) return undefined
  // The branch of one that was squashed or closed cannot be built on, and one that will be merged holds nothing else.
  const head = open?.head ?? prefix + short(method ? draft.commit : draft.changes[0]?.base)
  const tip = await branch.repository.tipOf(head)
  const added = tip ? await draftOn(branch, tip, draft) : draft
  const written = added ? await sender.push(added, head, !tip, signal) : tip
  if (!written) return undefined

  const [title = '', ...lines] = message.split('\n')
  const text = { title: clip(title, 250), body: fenced(clip(lines.join('\n').trim(), 60_000)) }
  const proposal = await (open ? proposals.update(open, text) : proposals.open(head, text))
  const { url, number } = proposal
  if (!method) {
    const merged = once(() => poll(forge.clock, forge.signal, () => mergeByOthers(proposals, number)))
    return { ...draft, pullRequest: { url, merged } }
  }
  const order = { draft, written, before: tip, method, rules: await sender.rulesOf(branch) }
  const merge = new AutoMerge(forge, mergingOf(proposal), order, sender.step.warn)
  const note = sender.step.goal.level === 'none' ? await merge.leaveOn(signal) : undefined
  return { ...draft, pullRequest: { url, note, merged: (task) => merge.awaitedBy(task) } }
}

/** The one that would hold nothing but this change. Nobody has asked this step to merge any other. */
async function firstToMerge(
  candidates: readonly Proposal[],
  draft: Draft,
  mergingOf: (proposal: Proposal) => Merging,
): Promise<Proposal | undefined> {
  for (const proposal of candidates) {
    const merging = mergingOf(proposal)
    const { head, status } = await merging.read()
    if (status !== 'DIRTY' && (await holdsOnly(merging, draft, head, 'once it is added'))) return proposal
  }
  return undefined
}

async function mergeByOthers(proposals: Proposals, number: number): Promise<string | undefined> {
  const { url, mergeCommit, isClosed } = await proposals.get(number)
  if (isClosed && !mergeCommit) throw new Refusal(`${url} was closed without being merged.`)
  return mergeCommit
}
