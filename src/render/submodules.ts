import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { abortable } from '../base/clock.js'
import { messageOf } from '../base/errors.js'
import type { Git } from '../clients/git/git.js'
import type { GitRevision } from '../model/source.js'
import { isFile } from './tree.js'

/** A host that only the cluster can reach may never answer, and the target may not need its submodule. */
const PATIENCE_MS = 45_000
const MOST_DEPTH = 5

export function hasSubmodules(checkout: string): boolean {
  return isFile(join(checkout, '.gitmodules'))
}

/** Copies a commit's files into a folder, with its submodules. Gives those that could not be fetched, with why. */
export async function copyWithSubmodules(
  git: Git,
  { url, revision }: GitRevision,
  into: string,
  depth = 0,
): Promise<[path: string, why: string][]> {
  const repository = git.repository(url)
  const checkout = await repository.checkout(revision)
  cpSync(checkout, into, { recursive: true, verbatimSymlinks: true })
  if (!hasSubmodules(checkout)) return []
  const { store } = repository
  const [entries, settings] = await Promise.all([
    store.items(['ls-tree', '-r', '-z', revision]),
    store.items(['config', '-z', '--no-includes', '--list', `--blob=${revision}:.gitmodules`]),
  ])
  const values = new Map(settings.map((it) => it.split('\n') as [string, string]))
  const gaps = entries.map(async (entry): Promise<[string, string][]> => {
    const [, commit, path = ''] = /^160000 commit (\w+)\t(.*)$/s.exec(entry) ?? []
    const [key] = [...values].find(([name, value]) => name.endsWith('.path') && value === path) ?? []
    const address = values.get(key?.replace(/path$/, 'url') ?? '')
    if (!commit || !address) return []
    if (depth >= MOST_DEPTH) return [[path, `it is nested past the limit of ${MOST_DEPTH}.`]]
    const own = /^\.\.?\//.test(address)
      ? new URL(address, `${asUrl(url)}/`).href.replace(/\/$/, '')
      : address
    const copying = copyWithSubmodules(git, { url: own, revision: commit }, join(into, path), depth + 1)
    return abortable(copying, AbortSignal.timeout(PATIENCE_MS)).then(
      (inner) => inner.map(([below, why]) => [`${path}/${below}`, why]),
      (error: unknown) => [[path, messageOf(error)]],
    )
  })
  return (await Promise.all(gaps)).flat()
}

function asUrl(address: string): string {
  return address.replace(/^([\w.-]+@[\w.-]+):/, 'ssh://$1/').replace(/\/+$/, '')
}
