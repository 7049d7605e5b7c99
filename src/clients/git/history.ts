import { takeWhile } from 'es-toolkit/array'
import pLimit from 'p-limit'
import { isFullCommit, type Relation } from '../../model/revisions.js'
import { revertOf, type LoggedCommit } from '../../model/reverts.js'
import type { Store } from './store.js'

/** Most questions are about the last few commits. */
const RECENT = 100
/** Git's own number for a depth without limit. */
const ALL = 2 ** 31 - 1
const FETCH = ['fetch', '-q', '--no-tags', '--filter=blob:none']
/** Git would fetch a commit that it lacks, with all of its history. */
const NO_FETCH = { env: { GIT_ALLOW_PROTOCOL: 'none' } }

/** A remote repository's commits and trees, without the contents of files. */
export class History {
  /** A fetch moves the edge of a shallow history, so no question may be asked beside it. */
  readonly #oneAtATime = pLimit(1)
  readonly #answers = new Map<string, LoggedCommit[]>()

  constructor(private readonly store: Store) {}

  /** Whether `wanted` is in the history of the full commit `observed`, and still in force there. */
  relation(wanted: string, observed: string): Promise<Relation> {
    return this.#oneAtATime(async () => {
      for (const depth of [RECENT, ALL]) {
        // The usual "no" is a controller that is still behind, and that takes no whole history to see.
        if (depth === ALL && (await this.#isAhead(wanted, observed))) break
        await this.#fetch(observed, depth)
        if (!(await this.store.attempt(['merge-base', '--is-ancestor', wanted, observed], NO_FETCH)).ok)
          continue
        const [own] = await this.#log(['--max-count=1', wanted])
        const later = await this.#log([`${wanted}..${observed}`])
        // A commit at the edge of a shallow history seems to have no parents.
        const isCut = [own, ...later].some((it) => it?.parents.length === 0)
        if (!own || (isCut && depth !== ALL)) continue
        const revert = revertOf(own.commit, later) ?? (await this.#undoneByHand(own, observed))
        return revert ? { is: 'reverted', by: revert.commit, message: revert.message } : { is: 'contained' }
      }
      return { is: 'not-contained' }
    })
  }

  /** Whether the commit is among the last few up to `tip`. */
  hasRecent(commit: string, tip: string): Promise<boolean> {
    return this.#oneAtATime(async () => {
      await this.#fetch(tip, RECENT)
      return (await this.store.text(['rev-list', tip])).includes(commit)
    })
  }

  /** The commits up to `tip` whose message holds the text, newest first. */
  mentioning(text: string, tip: string): Promise<LoggedCommit[]> {
    return this.#once(`mentioning ${text} ${tip}`, async () => {
      await this.#fetch(tip, ALL)
      return this.#log(['--topo-order', '--fixed-strings', `--grep=${text}`, tip])
    })
  }

  /** The branch's own commits after `since` and up to `tip`, newest first. */
  between(since: string, tip: string): Promise<LoggedCommit[]> {
    return this.#once(`between ${since} ${tip}`, async () => {
      await this.#fetch(tip, RECENT)
      const recent = await this.#log(['--first-parent', `--max-count=${RECENT}`, tip])
      return takeWhile(recent, ({ commit }) => commit !== since)
    })
  }

  /** A commit in the history of `tip` and, if it is a merge, those that it brought in. Empty for any other. */
  broughtBy(commit: string, tip: string): Promise<LoggedCommit[]> {
    return this.#once(`brought by ${commit} ${tip}`, async () => {
      await this.#fetch(tip, ALL)
      if (!(await this.store.attempt(['merge-base', '--is-ancestor', commit, tip], NO_FETCH)).ok) return []
      const own = await this.#log(['--max-count=1', commit])
      const [mainline] = own[0]?.parents ?? []
      return mainline ? this.#log(['--topo-order', `${mainline}..${commit}`]) : own
    })
  }

  /** The full name of an abbreviated commit that some branch holds. */
  expand(abbreviated: string): Promise<string | undefined> {
    return this.#oneAtATime(async () => {
      await this.store.download([...FETCH, `--depth=${ALL}`, 'origin', '+refs/heads/*:refs/heads/*'])
      const { ok, stdout } = await this.store.attempt(['rev-parse', '--verify', `${abbreviated}^{commit}`])
      return ok ? stdout.toString().trim() : undefined
    })
  }

  /** Each target of a step asks the same of a branch. */
  #once(question: string, ask: () => Promise<LoggedCommit[]>): Promise<LoggedCommit[]> {
    return this.#oneAtATime(async () => {
      const answer = this.#answers.get(question) ?? (await ask())
      this.#answers.set(question, answer)
      return answer
    })
  }

  async #isAhead(commit: string, of: string): Promise<boolean> {
    if (commit === of || !isFullCommit(commit)) return false
    await this.store.attempt([...FETCH, `--depth=${RECENT}`, '--', 'origin', commit])
    return (await this.store.attempt(['merge-base', '--is-ancestor', of, commit], NO_FETCH)).ok
  }

  /** Whatever its message says, a commit has reverted another if it left all of that one's files as they were before. */
  async #undoneByHand(
    { commit, parents: [parent] }: LoggedCommit,
    observed: string,
  ): Promise<LoggedCommit | undefined> {
    if (!parent) return undefined
    const changedSince = (to: string): Promise<string[]> =>
      this.store.items(['diff-tree', '-r', '-z', '--name-only', '--no-renames', parent, to])
    const [own, still] = [await changedSince(commit), new Set(await changedSince(observed))]
    if (own.length === 0 || own.some((path) => still.has(path))) return undefined
    return (await this.#log(['--max-count=1', `${commit}..${observed}`, '--', ...own.slice(0, 100)]))[0]
  }

  async #fetch(commit: string, depth: number): Promise<void> {
    await this.store.download([...FETCH, `--depth=${depth}`, '--', 'origin', `${commit}:refs/at/${commit}`])
  }

  async #log(args: string[]): Promise<LoggedCommit[]> {
    const entries = await this.store.items(['log', '-z', '--no-follow', '--format=%H %P%n%B', ...args])
    return entries.map((entry) => {
      const [ids = '', ...lines] = entry.split('\n')
      const [commit = '', ...parents] = ids.trim().split(' ')
      return { commit, parents, message: lines.join('\n') }
    })
  }
}
