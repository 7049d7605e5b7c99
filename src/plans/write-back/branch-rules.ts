import { compact } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import { BranchRule } from '../../clients/git/push.js'
import type { BranchRules } from '../../forge/branch-rules.js'
import type { Inputs } from '../../model/inputs.js'

// Which inputs, and which kind of token, meet a branch's rules.

export type Committing = Pick<Inputs, 'writeBack' | 'signCommits' | 'autoMerge'>

const SIGN = '"sign-commits: true"'
const PROPOSE = '"write-back: pull-request"'
const BYPASS = 'a "source-token" that may bypass the rule'
const OTHER_TOKEN = 'Give "source-token" the token of a GitHub App or of a user.'

/** A refused push names its rules only in these words. */
const WAYS_OUT: [RegExp, string][] = [
  [/verified signatures|signed commits/i, SIGN],
  [/pull request|status check|merge queue|required workflow/i, `${PROPOSE} (which "auto-merge" can merge)`],
  [/commit message/i, 'a "commit-message" that fits'],
  [/(author|committer) email/i, 'a GIT_AUTHOR_EMAIL that fits'],
]

/** For `catch`. */
export function withWayOut({ writeBack }: Committing): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof BranchRule)) throw error
    const known = WAYS_OUT.filter(([words]) => words.test(error.message)).map(([, way]) => way)
    const ways =
      writeBack === 'commit' || known.includes(SIGN)
        ? known.join(' and ') || PROPOSE
        : 'a rule that leaves out the branches under gitops-sync/'
    throw new Refusal(`${error.message} Use ${ways}, or ${BYPASS}.`, error.result)
  }
}

/** What would keep a commit off the branch, each with its way out. `waits` is false under `wait: none`. */
export function obstaclesIn(
  rules: BranchRules,
  branch: string,
  inputs: Committing,
  waits: boolean,
): string[] {
  const { writeBack, signCommits, autoMerge } = inputs
  const { token, ofPush, ofMerge, methods, allowsAutoMerge, queue } = rules
  const demands = writeBack === 'commit' ? ofPush : ofMerge
  const isBlocked = ofMerge.checks.length > 0 || ofMerge.reviews > 0
  const ofAny = [
    demands.signatures && !signCommits && `${branch} takes only signed commits. Set ${SIGN}.`,
    writeBack === 'commit' &&
      ofPush.pullRequest &&
      `${branch} takes only pull requests. Set ${PROPOSE}, and "auto-merge" to have the step merge it.`,
    writeBack === 'commit' &&
      !ofPush.pullRequest &&
      ofPush.isRestricted &&
      `${branch} may be moved only by those whom its rules name. Use ${BYPASS}.`,
  ]
  if (!autoMerge) return compact(ofAny)
  return compact([
    ...ofAny,
    !queue &&
      !methods.includes(autoMerge) &&
      `${branch} cannot be merged into by "${autoMerge}". Set "auto-merge" to ${methods.map((it) => `"${it}"`).join(' or ')}.`,
    queue &&
      token === 'job' &&
      `${branch} has a merge queue, whose checks GitHub does not start for the job's own token. ${OTHER_TOKEN}`,
    queue?.dropsMessages &&
      `The merge queue of ${branch} squashes with a blank message, and a rollback needs the commit's own. In the repository's settings, have a squash keep the commit details.`,
    !allowsAutoMerge &&
      (queue || (!waits && isBlocked)) &&
      `${queue ? 'A merge queue' : '"wait: none"'} needs "Allow auto-merge" in the repository's settings.`,
  ])
}

/** Not an obstacle, since a service outside GitHub Actions may report the checks. */
export function unstartedChecks(
  { token, ofMerge: { checks } }: BranchRules,
  branch: string,
): string | undefined {
  if (token !== 'job' || checks.length === 0) return undefined
  return `${branch} requires ${joinNames(checks)}, and GitHub starts no workflow for a pull request of the job's own token. ${OTHER_TOKEN}`
}
