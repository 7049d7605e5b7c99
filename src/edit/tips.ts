import { Refusal } from '../base/errors.js'
import { Files } from './files.js'
import type { Git } from '../clients/git/git.js'
import type { Branch, Repository, Resolved } from '../clients/git/repository.js'
import type { KubeObject } from '../model/objects.js'
import { short } from '../model/revisions.js'
import { atRevisions, gitRevisionsOf, type GitRevision, type Source } from '../model/source.js'

export class Checkout extends Files {
  constructor(
    root: string,
    readonly git: GitRevision,
    /** Absent for a tag or a commit. */
    readonly branch: Branch | undefined,
  ) {
    super(root)
  }
}

export function pinned({ url, revision }: GitRevision): Refusal {
  return new Refusal(
    `it is pinned to "${short(revision)}" of ${url}, which no commit can move. Have it follow a branch.`,
  )
}

/** One look at the repositories. A push that loses a race takes another. */
export class Tips {
  readonly #commits: Map<Branch, string>

  constructor(
    private readonly git: Git,
    commits: Iterable<readonly [Branch, string]> = [],
    private readonly resolved = new Map<Repository, Map<string, Promise<Resolved>>>(),
    private readonly made = new Map<string, Promise<unknown>>(),
  ) {
    this.#commits = new Map(commits)
  }

  /** As they would be with these commits pushed. */
  with(commits: Iterable<readonly [Branch, string]>): Tips {
    return new Tips(this.git, [...this.#commits, ...commits], this.resolved, this.made)
  }

  /** The same commits, of which all is rendered again. */
  anew(): Tips {
    return new Tips(this.git, this.#commits, this.resolved)
  }

  /** Many targets may share one source, and each is asked for several times. */
  async render<S extends Source>(
    source: S,
    render: (pinned: S) => Promise<KubeObject[]>,
  ): Promise<KubeObject[]> {
    const pinned = await this.pin(source)
    return this.#once(pinned, () => render(pinned))
  }

  #once<T>(key: unknown, make: () => Promise<T>): Promise<T> {
    const text = JSON.stringify(key)
    if (!this.made.has(text)) this.made.set(text, make())
    return this.made.get(text) as Promise<T>
  }

  async of({ url, revision }: GitRevision): Promise<{ commit: string; branch?: Branch }> {
    const repository = this.git.repository(url)
    const known = this.resolved.get(repository) ?? new Map<string, Promise<Resolved>>()
    const resolving = known.get(revision) ?? repository.resolveNow(revision)
    this.resolved.set(repository, known.set(revision, resolving))
    const { commit, branch: name } = await resolving
    if (!name) return { commit }
    // `HEAD` and the branch's name must give the same commit, though a push may come between the two questions.
    const branch = repository.branch(name)
    const tip = this.#commits.get(branch) ?? commit
    this.#commits.set(branch, tip)
    return { commit: tip, branch }
  }

  ofBranch(branch: Branch): string {
    const tip = this.#commits.get(branch)
    if (!tip) throw new Error(`${branch.name} has not been looked at.`)
    return tip
  }

  async checkout(git: GitRevision): Promise<Checkout> {
    const { commit, branch } = await this.of(git)
    return this.#once(
      [git.url, git.revision, commit],
      async () => new Checkout(await this.git.repository(git.url).checkout(commit), git, branch),
    )
  }

  async pin<S extends Source>(source: S): Promise<S> {
    const keyOf = ({ url, revision }: GitRevision): string => `${url} ${revision}`
    const pins = gitRevisionsOf(source).map(async (git) => [keyOf(git), (await this.of(git)).commit] as const)
    const commits = new Map(await Promise.all(pins))
    return atRevisions(source, (git) => commits.get(keyOf(git)))
  }
}
