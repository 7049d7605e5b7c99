import { memoize } from 'es-toolkit/function'
import { existsSync, realpathSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import pLimit from 'p-limit'
import { Refusal } from '../../base/errors.js'
import { isInside } from '../../base/scratch.js'
import { isCommit, isFullCommit, plainBranch } from '../../model/revisions.js'
import { History } from './history.js'
import type { Remote } from './remote.js'
import { Store, type GitEnvironment } from './store.js'

export interface Branch {
  repository: Repository
  name: string
}

export interface Resolved {
  commit: string
  /** Absent for a tag or a commit. */
  branch?: string
}

/** What to leave out of a checkout. */
export interface Exclusions {
  /** Exclusions of one name share a checkout. */
  name: string
  /** Chooses among the files that have been checked out under `root`. */
  among(files: readonly string[], root: string): string[]
}

export interface NewCommit {
  parent: string
  /** New contents, or undefined to remove the file. */
  files: ReadonlyMap<string, string | undefined>
  message: string
}

export const PLAIN_FILE = '100644'
const [SYMBOLIC_LINK, REMOVED] = ['120000', '0']
const BOT = { name: 'github-actions[bot]', email: '41898282+github-actions[bot]@users.noreply.github.com' }

/** A remote repository's commits, each fetched without its history when it is first needed. */
export class Repository {
  readonly store: Store
  readonly history: History
  /** Git locks the list of shallow commits for the whole of a fetch. */
  readonly #oneAtATime = pLimit(1)
  readonly #present = new Set<string>()
  readonly #checkouts = new Map<string, Promise<string>>()

  constructor(
    readonly remote: Remote,
    private readonly environment: GitEnvironment,
  ) {
    this.store = new Store(remote, environment)
    this.history = new History(new Store(remote, environment))
  }

  /** As `resolveNow`, but with one answer for the whole run. */
  readonly resolve: (revision: string) => Promise<Resolved> = memoize((revision: string) =>
    this.resolveNow(revision),
  )

  /** The same object each time, so that it can be a key. */
  readonly branch: (name: string) => Branch = memoize((name: string) => ({ repository: this, name }))

  /** What `HEAD`, a branch, a tag, a full ref or a commit stands for. */
  async resolveNow(revision: string): Promise<Resolved> {
    if (isFullCommit(revision)) return { commit: revision }
    const name = revision || 'HEAD'
    const listed = await this.store.download(['ls-remote', '--symref', '--', 'origin', name, `${name}^{}`])
    const rows = listed.split('\n').map((line) => line.split('\t'))
    const commitOf = (ref: string): string | undefined =>
      rows.find(([value = '', it]) => it === ref && isFullCommit(value))?.[0]
    for (const ref of [name, `refs/heads/${name}`, `refs/tags/${name}`]) {
      const commit = commitOf(`${ref}^{}`) ?? commitOf(ref)
      const target = rows.find(([value, it]) => it === ref && value?.startsWith('ref: '))?.[0]?.slice(5)
      if (commit) return { commit, branch: /^refs\/heads\/(.+)/.exec(target ?? ref)?.[1] }
    }
    const commit = isCommit(name) ? await this.history.expand(name) : undefined
    if (!commit) throw new Refusal(`${this.remote.url} has no branch, tag or commit "${name}".`)
    return { commit }
  }

  /** Fetches a branch's tip beside the question of which commit that is, which saves a round trip. */
  readonly anticipate: (branch: string) => Promise<void> = memoize((branch: string) =>
    this.#oneAtATime(async () => {
      const name = plainBranch(branch)
      const refspec = `+${name === 'HEAD' ? name : `refs/heads/${name}`}:refs/anticipated`
      await this.store.text(['fetch', '-q', '--no-tags', '--depth=1', 'origin', refspec])
      this.#present.add(await this.store.text(['rev-parse', 'refs/anticipated']))
    }),
  )

  /** Undefined if there is no such branch now. */
  async tipOf(branch: string): Promise<string | undefined> {
    const listed = await this.store.download(['ls-remote', '--', 'origin', `refs/heads/${branch}`])
    return listed.split('\t')[0] || undefined
  }

  /**
   * A folder with the commit's files, byte for byte. It is shared, so nobody may write in it.
   * Links that lead out of it are left out, and so are submodules.
   */
  checkout(commit: string, exclusions?: Exclusions): Promise<string> {
    const key = JSON.stringify([commit, exclusions?.name])
    const folder = this.#checkouts.get(key) ?? this.#checkOut(commit, exclusions)
    this.#checkouts.set(key, folder)
    return folder
  }

  /** Undefined if the commit has no such file. */
  read(commit: string, path: string): Promise<Buffer | undefined> {
    return this.#fetch(commit).then(() => this.#blob(`${commit}:${path}`))
  }

  readonly #blob = memoize(async (name: string) => {
    const { ok, stdout } = await this.store.attempt(['cat-file', 'blob', name])
    return ok ? stdout : undefined
  })

  async changedPaths(from: string, to: string): Promise<string[]> {
    await Promise.all([this.#fetch(from), this.#fetch(to)])
    return this.store.items(['diff-tree', '-r', '-z', '--name-only', '--no-renames', from, to])
  }

  async treeOf(commit: string): Promise<string> {
    await this.#fetch(commit)
    return this.store.text(['rev-parse', `${commit}^{tree}`])
  }

  /** The mode of each of these files that the commit has. */
  async modesOf(commit: string, files: readonly string[]): Promise<Map<string, string>> {
    await this.#fetch(commit)
    const entries = await this.store.items(['ls-tree', '-z', commit, '--', ...files])
    return new Map(entries.map((entry) => [pathOf(entry), entry.slice(0, PLAIN_FILE.length)]))
  }

  /** Makes a commit that only this run can see, until it is pushed. */
  async commit({ parent, files, message }: NewCommit): Promise<string> {
    const tree = await this.#writeTree({ parent, files })
    const { GIT_AUTHOR_NAME: name = BOT.name, GIT_AUTHOR_EMAIL: email = BOT.email } = this.environment.env
    const commit = await this.store.text(['commit-tree', '-p', parent, tree], {
      input: message,
      env: {
        GIT_AUTHOR_NAME: name,
        GIT_AUTHOR_EMAIL: email,
        GIT_COMMITTER_NAME: name,
        GIT_COMMITTER_EMAIL: email,
      },
    })
    this.#present.add(commit)
    return commit
  }

  readonly #writeTree = memoize(
    async ({ parent, files }: Omit<NewCommit, 'message'>) => {
      const { store } = this
      const paths = [...files.values()].map((text) => this.environment.scratch.file('blob', text ?? ''))
      const hashing = ['hash-object', '-w', '--no-filters', '--stdin-paths']
      const [env, listed, hashes] = await Promise.all([
        this.#indexOf(parent),
        this.#entriesOf(parent),
        store.text(hashing, { input: paths.join('\n') }),
      ])
      const modes = new Map(listed.map((entry) => [pathOf(entry), entry.split(' ')[0]]))
      for (const path of [...files.keys()].filter((it) => !modes.has(it))) {
        // Git would put a folder in its place without a word.
        const holder = [...modes.keys()].find((it) => path.startsWith(`${it}/`))
        if (holder)
          throw new Refusal(`${path} cannot be made, since ${holder} is a submodule, a link or a file.`)
      }
      const blobs = hashes.split('\n')
      const entries = [...files].map(
        ([path, text], index) =>
          `${text === undefined ? REMOVED : (modes.get(path) ?? PLAIN_FILE)} ${blobs[index]}\t${path}\0`,
      )
      await store.text(['update-index', '-z', '--index-info'], { env, input: entries.join('') })
      return store.text(['write-tree'], { env })
    },
    { getCacheKey: ({ parent, files }) => JSON.stringify([parent, ...files]) },
  )

  #fetch(commit: string): Promise<void> {
    if (!isFullCommit(commit)) throw new Error(`"${commit}" is not a full commit.`)
    return this.#oneAtATime(async () => {
      if (this.#present.has(commit)) return
      // The ref lets the next fetch leave out what this one brought.
      await this.store.download([
        'fetch',
        '-q',
        '--no-tags',
        '--depth=1',
        'origin',
        `${commit}:refs/at/${commit}`,
      ])
      this.#present.add(commit)
    })
  }

  /** Each file, link and submodule, with its mode first. */
  readonly #entriesOf = memoize(async (commit: string): Promise<string[]> => {
    await this.#fetch(commit)
    return this.store.items(['ls-tree', '-r', '-z', commit])
  })

  /** The variables that give Git an index of its own, filled from the commit. */
  async #indexOf(commit: string): Promise<NodeJS.ProcessEnv> {
    await this.#fetch(commit)
    const env = { GIT_INDEX_FILE: join(this.environment.scratch.folder(), 'index') }
    await this.store.text(['read-tree', commit], { env })
    return env
  }

  async #checkOut(commit: string, exclusions: Exclusions | undefined): Promise<string> {
    const folder = this.environment.scratch.folder()
    const env = { ...(await this.#indexOf(commit)), GIT_WORK_TREE: folder }
    const [entries] = await Promise.all([
      this.#entriesOf(commit),
      this.store.text(['checkout-index', '--all'], { env }),
    ])
    const leadsOut = (link: string): boolean =>
      !existsSync(join(folder, link)) || !isInside(folder, realpathSync.native(join(folder, link)))
    const remove = (path: string): void => rmSync(join(folder, path), { force: true, recursive: true })
    const links = entries.filter((entry) => entry.startsWith(SYMBOLIC_LINK)).map(pathOf)
    links.filter(leadsOut).forEach(remove)
    const files = entries.map(pathOf).filter((path) => existsSync(join(folder, path)))
    exclusions?.among(files, folder).forEach(remove)
    return folder
  }
}

/** Of an entry of the index, or of a tree. */
function pathOf(entry: string): string {
  return entry.slice(entry.indexOf('\t') + 1)
}
