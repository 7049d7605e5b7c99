import { messageOf, Refusal, Verbatim } from '../../base/errors.js'
import { describe, type Ref } from '../../model/objects.js'
import type { Draft } from './draft.js'
import type { Readers } from './readers.js'
import type { GitSources } from '../../target/git-sources.js'
import type { Tips } from '../../edit/tips.js'

/** What must run in a target afterwards. */
export interface WantedImages {
  target: GitSources
  images: string[]
}

export interface CommitPlan {
  /** What the drafts build on. */
  tips: Tips
  /** One for each branch that changes. */
  drafts: Draft[]
  wantedImages: WantedImages[]
  /** Who reads which file of the targets' branches, at `tips`. */
  readers: Readers
  /** Only a revert has these: the commits whose rollouts it ends. */
  reverted?: string[]
  /** The target that `images-from` took the images from. */
  promotedFrom?: string
}

/** Is asked again whenever another push has won. */
export type Planner = (tips: Tips) => Promise<CommitPlan>

/** One target's refusal stops all, so it has to say whose it is. */
export function about<T>({ ref }: { ref: Ref }, work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    const [label, message] = [describe(ref), messageOf(error)]
    const result = error instanceof Refusal ? error.result : 'failed'
    throw new Verbatim(message.includes(label) ? message : `${label}: ${message}`, result)
  })
}
