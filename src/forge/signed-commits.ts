import { sleep } from '../base/clock.js'
import { messageOf, Refusal } from '../base/errors.js'
import { joinNames } from '../base/text.js'
import { BranchRule, lookAfterPush, MOST_TRIES, PAUSE_MS, PushInDoubt } from '../clients/git/push.js'
import { accessAdvice } from '../clients/git/remote.js'
import { PLAIN_FILE, type Repository } from '../clients/git/repository.js'
import { short } from '../model/revisions.js'
import { GitHubError, type GitHub } from './client.js'
import { tokenKindOf } from './identity.js'

/** A commit that only this run has. */
export interface LocalCommit {
  commit: string
  parent: string
  message: string
  /** Those that it changes. */
  files: readonly string[]
}

interface ChangedFile {
  path: string
  mode: string
  /** Undefined if the commit removes the file. */
  bytes?: Buffer
}

const PERMISSION = 'contents: write'
const REFUSED_BY_RULE = /rule violations|protected branch|protected ref/i
const ONCE = { request: { retries: 0 } }

/**
 * Has GitHub make a signed copy of a commit. The Git data API keeps file modes and shows the commit before it lands,
 * but signs only for an App or the job. So a user's token goes through createCommitOnBranch, which does neither.
 */
export class SignedCommits {
  constructor(
    private readonly github: GitHub,
    private readonly name: string,
    private readonly repository: Repository,
  ) {}

  async refuseUnsignable(local: LocalCommit): Promise<void> {
    const special = (await this.#filesOf(local)).filter(({ mode }) => mode !== PLAIN_FILE)
    if (special.length > 0 && (await tokenKindOf(this.github, this.name)) === 'user')
      throw new Refusal(
        `With a user's token, GitHub signs no commit that keeps the file mode of ${joinNames(special.map(({ path }) => path))}. Take the executable bit off, or give "source-token" the token of a GitHub App.`,
      )
  }

  /** As `push` for Git, but it gives the signed commit. Undefined if another push has moved the branch first. */
  async push(
    local: LocalCommit,
    branch: string,
    isNew: boolean,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const { clock } = this.repository.store.environment
    const isUser = (await tokenKindOf(this.github, this.name)) === 'user'
    let tip = isNew ? undefined : local.parent
    for (let tries = 1; ; tries++) {
      signal.throwIfAborted()
      const writing = isUser
        ? this.#asUser(local, branch, !tip, signal)
        : this.#asBot(local, branch, !tip, signal)
      const written = await writing.catch((error: unknown) => {
        if (error instanceof GitHubError) return error
        throw error
      })
      if (typeof written === 'string') return written

      // Whatever the answer was, the branch tells what has become of the commit.
      const found = await lookAfterPush(this.repository, `The signed commit for ${branch}`, () =>
        this.#find(local, branch),
      )
      if (found.commit) return this.#verified(found.commit, branch)
      tip = found.tip
      if (!written)
        throw new PushInDoubt(
          `GitHub took the commit for ${branch}, but the branch does not show it as it was sent.`,
          'unknown',
        )
      if (tip && tip !== local.parent) return undefined
      if (!written.isPassing || (tries >= MOST_TRIES && !written.retryAfterMs))
        throw this.#refusal(written, branch)
      await sleep(clock, written.retryAfterMs ?? PAUSE_MS * tries, signal)
    }
  }

  async #asBot(local: LocalCommit, branch: string, isNew: boolean, signal: AbortSignal): Promise<string> {
    const [base_tree, wanted] = await Promise.all([
      this.repository.treeOf(local.parent),
      this.repository.treeOf(local.commit),
    ])
    const tree = (await this.#filesOf(local)).map(({ path, mode, bytes }) => ({
      path,
      mode: mode as typeof PLAIN_FILE,
      type: 'blob' as const,
      ...(bytes ? { content: bytes.toString() } : { sha: null }),
    }))
    const { data: made } = await this.#ask(async ({ rest: { git } }, repo) => {
      const { data } = await git.createTree({ ...repo, base_tree, tree })
      // GitHub signs no commit whose author or committer is given.
      return git.createCommit({ ...repo, tree: data.sha, parents: [local.parent], message: local.message })
    })
    if (made.tree.sha !== wanted)
      throw new Refusal('GitHub stored other files than the step sent, so nothing was pushed.')
    if (!made.verification.verified)
      throw new Refusal(
        `GitHub did not sign the commit (${made.verification.reason}), so nothing was pushed.`,
        'blocked',
      )
    signal.throwIfAborted()
    const { sha } = made
    await (isNew
      ? this.#createBranch(branch, sha)
      : this.#ask(({ rest: { git } }, repo) =>
          git.updateRef({ ...repo, ref: `heads/${branch}`, sha, force: false, ...ONCE }),
        ))
    return sha
  }

  async #asUser(local: LocalCommit, branch: string, isNew: boolean, signal: AbortSignal): Promise<undefined> {
    const files = await this.#filesOf(local)
    if (isNew) await this.#createBranch(branch, local.parent)
    signal.throwIfAborted()
    const [headline, ...body] = local.message.split('\n')
    await this.github.mutate(PERMISSION, this.name, 'createCommitOnBranch', {
      branch: { repositoryNameWithOwner: this.name, branchName: branch },
      expectedHeadOid: local.parent,
      message: { headline, body: body.join('\n').trim() },
      fileChanges: {
        additions: files.flatMap(({ path, bytes }) =>
          bytes ? { path, contents: bytes.toString('base64') } : [],
        ),
        deletions: files.flatMap(({ path, bytes }) => (bytes ? [] : { path })),
      },
    })
  }

  #createBranch(branch: string, sha: string): Promise<unknown> {
    return this.#ask(({ rest: { git } }, repo) =>
      git.createRef({ ...repo, ref: `refs/heads/${branch}`, sha, ...ONCE }),
    )
  }

  /** The copy has the same parent, files and words. GitHub may space the words differently. */
  async #find(
    { commit, parent, message }: LocalCommit,
    branch: string,
  ): Promise<{ tip?: string; commit?: string }> {
    const { repository } = this
    const tip = await repository.tipOf(branch)
    if (!tip || tip === parent) return { tip }
    const next = (await repository.history.between(parent, tip)).find(({ parents }) => parents[0] === parent)
    const isCopy =
      next?.message.replace(/\s/g, '') === message.replace(/\s/g, '') &&
      (await repository.treeOf(next.commit)) === (await repository.treeOf(commit))
    return { tip, commit: isCopy ? next.commit : undefined }
  }

  async #verified(commit_sha: string, branch: string): Promise<string> {
    const doubt = await this.#ask(({ rest: { git } }, repo) => git.getCommit({ ...repo, commit_sha })).then(
      ({ data: { verification } }) =>
        !verification.verified && `GitHub did not sign it (${verification.reason})`,
      (error: unknown) => `its signature could not be read: ${messageOf(error)}`,
    )
    if (doubt)
      throw new PushInDoubt(
        `${short(commit_sha)} is on ${branch}, but ${doubt}. Run the step again to prove it.`,
        'unknown',
      )
    return commit_sha
  }

  #refusal({ message, status }: GitHubError, branch: string): Refusal {
    const { remote } = this.repository
    if (REFUSED_BY_RULE.test(message))
      return new BranchRule(`A rule of ${remote.url} refuses the commit to ${branch}: ${message}.`, 'blocked')
    const advice = [401, 403, 404].includes(status ?? 0) ? ` ${accessAdvice(remote, 'write')}` : ''
    return new Refusal(`For a signed commit in ${this.name}, ${message}.${advice}`)
  }

  async #filesOf({ commit, files }: LocalCommit): Promise<ChangedFile[]> {
    const modes = await this.repository.modesOf(commit, files)
    return Promise.all(
      files.map(async (path) => ({
        path,
        mode: modes.get(path) ?? PLAIN_FILE,
        bytes: await this.repository.read(commit, path),
      })),
    )
  }

  readonly #ask = <T>(calls: Parameters<typeof this.github.ask<T>>[1]): Promise<T> =>
    this.github.ask(PERMISSION, calls, this.name)
}
