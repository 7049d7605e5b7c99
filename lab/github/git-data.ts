import { spawnSync } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { rmSync } from 'node:fs'
import { join } from 'node:path'

export interface TreeEntry {
  path: string
  mode: string
  /** Undefined removes the file. */
  bytes?: Buffer
}

export interface StoredCommit {
  sha: string
  parents: string[]
  message: string
}

/** It marks a commit as GitHub's. No key stands behind it. */
const SIGNATURE = 'gpgsig -----BEGIN PGP SIGNATURE-----\n \n lab\n -----END PGP SIGNATURE-----\n'

/** A real repository, as GitHub's API reads and writes it. */
export class GitData {
  constructor(private readonly folder: string) {}

  /** Undefined if Git refuses. */
  git(args: string[], input?: string | Buffer, env?: NodeJS.ProcessEnv): string | undefined {
    const options = {
      cwd: this.folder,
      input,
      env: { PATH: process.env.PATH, ...env },
      encoding: 'utf8',
    } as const
    const { status, stdout } = spawnSync('git', args, options)
    return status === 0 ? stdout.trimEnd() : undefined
  }

  has(commit: string): boolean {
    return this.git(['cat-file', '-e', `${commit}^{commit}`]) !== undefined
  }

  resolve(name: string): string | undefined {
    return this.git(['rev-parse', '--verify', '--quiet', name])
  }

  tipOf(branch: string): string | undefined {
    return this.resolve(`refs/heads/${branch}`)
  }

  contains(commit: string, ancestor: string): boolean {
    return this.git(['merge-base', '--is-ancestor', ancestor, commit]) !== undefined
  }

  isSigned(commit: string): boolean {
    return Boolean(this.git(['cat-file', 'commit', commit])?.includes(`\n${SIGNATURE}`))
  }

  /** Oldest first. */
  log(...range: string[]): StoredCommit[] {
    const entries = this.git(['log', '-z', '--reverse', '--format=%H %P%n%B', ...range]) ?? ''
    return entries
      .split('\0')
      .filter(Boolean)
      .map((entry) => {
        const [ids = '', ...lines] = entry.split('\n')
        const [sha = '', ...parents] = ids.trim().split(' ')
        return { sha, parents, message: lines.join('\n').trimEnd() }
      })
  }

  writeTree(base: string | undefined, entries: readonly TreeEntry[]): string | undefined {
    const env = { GIT_INDEX_FILE: join(this.folder, '..', `index-${randomUUID()}`) }
    const lines = entries.map(({ path, mode, bytes }) => {
      const blob = this.git(['hash-object', '-w', '--stdin'], bytes ?? '')
      return `${bytes ? mode : 0} ${blob}\t${path}\0`
    })
    const isRead = this.git(['read-tree', base ?? '--empty'], undefined, env) !== undefined
    this.git(['update-index', '-z', '--index-info'], lines.join(''), env)
    const tree = isRead ? this.git(['write-tree'], undefined, env) : undefined
    rmSync(env.GIT_INDEX_FILE, { force: true })
    return tree
  }

  /** Undefined if the two conflict. */
  mergedTree(one: string, other: string): string | undefined {
    return this.git(['merge-tree', '--write-tree', one, other])
  }

  writeCommit(
    tree: string,
    parents: readonly string[],
    message: string,
    login: string,
    isSigned: boolean,
  ): string {
    const person = (name: string): string =>
      `${name} <noreply@example.invalid> ${Math.floor(Date.now() / 1000)} +0000`
    const headers = [
      `tree ${tree}`,
      ...parents.map((it) => `parent ${it}`),
      `author ${person(login)}`,
      `committer ${person('GitHub')}`,
    ]
    const text = `${headers.join('\n')}\n${isSigned ? SIGNATURE : ''}\n${message}`
    return this.git(['hash-object', '-t', 'commit', '-w', '--stdin'], text) ?? ''
  }

  setBranch(branch: string, commit: string): void {
    this.git(['update-ref', `refs/heads/${branch}`, commit])
  }
}
