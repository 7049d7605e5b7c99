import type { Clock } from '../../base/clock.js'
import { Refusal } from '../../base/errors.js'
import { push } from '../../clients/git/push.js'
import type { Branch } from '../../clients/git/repository.js'
import type { AutoMerges } from '../../forge/auto-merges.js'
import { readBranchRules, type BranchRules } from '../../forge/branch-rules.js'
import { GitHubError, type GitHub } from '../../forge/client.js'
import { nameOfRemote } from '../../forge/context.js'
import { SignedCommits } from '../../forge/signed-commits.js'
import type { Task } from '../../target/task.js'
import { obstaclesIn, unstartedChecks, withWayOut, type Committing } from './branch-rules.js'
import type { Send } from './delivery.js'
import type { Draft } from './draft.js'
import type { Planner } from './plan.js'
import { proposeDraft, type Topic } from './pull-request.js'

/** GitHub, with the token for the config repository. */
export interface SourceForge {
  sourceGitHub: GitHub
  autoMerges: AutoMerges
}

export interface Forge extends SourceForge {
  clock: Clock
  /** Ends with the step. */
  signal: AbortSignal
}

/** The way to Git that a step's inputs choose: signed or not, to the branch or to a pull request. */
export class Sender {
  readonly #rules = new Map<Branch, BranchRules>()

  constructor(
    readonly forge: Forge,
    readonly inputs: Committing & { dryRun: boolean },
    readonly step: Pick<Task, 'goal' | 'warn'>,
  ) {}

  /** `topic` tells one pull request of the step's from another. */
  sendFor(topic: () => Topic): Send {
    if (this.inputs.dryRun) return (draft) => Promise.resolve(draft)
    if (this.inputs.writeBack === 'pull-request')
      return (draft, signal) => proposeDraft(this, topic(), draft, signal)
    return async (draft, signal) => {
      const commit = await this.push(draft, draft.branch.name, false, signal)
      return commit ? { ...draft, commit } : undefined
    }
  }

  /** Refuses a plan, before any of its commits is sent, if one of them could not land. */
  unlessUnsendable(planner: Planner): Planner {
    return async (tips) => {
      const plan = await planner(tips)
      for (const draft of plan.drafts) await this.#check(draft).catch(asRefusal)
      return plan
    }
  }

  /** Gives the commit that the branch then has. Undefined if another push came first. */
  push(draft: Draft, to: string, isNew: boolean, signal: AbortSignal): Promise<string | undefined> {
    const pushing = this.inputs.signCommits
      ? this.#signer(draft.branch).push(draft, to, isNew, signal).catch(asRefusal)
      : push(draft.branch.repository, draft.commit, to, signal).then((hasLanded) =>
          hasLanded ? draft.commit : undefined,
        )
    return pushing.catch(withWayOut(this.inputs))
  }

  async rulesOf(branch: Branch): Promise<BranchRules> {
    const rules =
      this.#rules.get(branch) ??
      (await readBranchRules(this.forge.sourceGitHub, this.nameOf(branch), branch.name))
    this.#rules.set(branch, rules)
    return rules
  }

  /** `owner/name`, for the inputs that work only on this GitHub. */
  nameOf({ repository: { remote } }: Branch): string {
    const name = nameOfRemote(remote.url, this.forge.sourceGitHub.context)
    if (name) return name
    const unsigned = this.inputs.signCommits ? ', without "sign-commits"' : ''
    throw new Refusal(
      `${remote.url} is not on this GitHub, so it takes only "write-back: commit"${unsigned}.`,
    )
  }

  async #check(draft: Draft): Promise<void> {
    const { branch } = draft
    const { writeBack, signCommits, autoMerge } = this.inputs
    if (writeBack === 'pull-request') this.nameOf(branch)
    if (signCommits) await this.#signer(branch).refuseUnsignable(draft)
    // A push is refused at once, but a pull request that breaks a rule just stays open.
    if (!autoMerge) return
    const rules = await this.rulesOf(branch)
    const obstacles = obstaclesIn(rules, branch.name, this.inputs, this.step.goal.level !== 'none')
    if (obstacles.length > 0) throw new Refusal(obstacles.join(' '), 'blocked')
    const doubt = unstartedChecks(rules, branch.name)
    if (doubt) this.step.warn(doubt)
  }

  #signer(branch: Branch): SignedCommits {
    return new SignedCommits(this.forge.sourceGitHub, this.nameOf(branch), branch.repository)
  }
}

function asRefusal(error: unknown): never {
  throw error instanceof GitHubError ? new Refusal(`Nothing was pushed, since ${error.message}.`) : error
}
