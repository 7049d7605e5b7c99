import { execFileSync } from 'node:child_process'
import { readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { isEqual } from 'es-toolkit/predicate'
import { globSync } from 'tinyglobby'
import type { Repository } from '../repository.js'
import { placeOf, repositoryAddress } from './api-paths.js'
import type { GitObjects, Sighting } from './format.js'
import { textOrBase64 } from './programs.js'

export interface Refs {
  refs: Record<string, string>
}

const LOOK_EVERY_MS = 20

/** Every state of a repository's refs, whoever moved them. */
export class GitHistory {
  readonly name: string
  readonly sightings: Sighting<Refs>[] = []
  readonly #timer = setInterval(() => this.look(), LOOK_EVERY_MS)

  constructor(private readonly repo: Repository) {
    this.name = `${repo.fullName}.git`
  }

  look(): void {
    const cwd = join(this.repo.folder, '.git')
    const before = this.sightings.at(-1)?.object.refs ?? {}
    const names = globSync('refs/**', { cwd, ignore: '**/*.lock' }).sort()
    const refs = Object.fromEntries(names.map((it) => [it, readFileSync(join(cwd, it), 'utf8').trim()]))
    if (isEqual(refs, before)) return
    // The file's own time, since a controller may have seen the commit before this look.
    const times = names.filter((it) => refs[it] !== before[it]).map((it) => statSync(join(cwd, it)).mtimeMs)
    this.sightings.push({
      at: times.length > 0 ? Math.floor(Math.max(...times)) : Date.now(),
      of: placeOf(repositoryAddress(this.name)),
      object: { apiVersion: 'git', kind: 'Refs', metadata: { name: this.name }, refs },
    })
  }

  /** All that a ref has ever led to. */
  objects(): GitObjects {
    const git = (...args: string[]): Buffer => execFileSync('git', args, { cwd: this.repo.folder })
    const tips = new Set(this.sightings.flatMap(({ object }) => Object.values(object.refs)))
    const listed = tips.size > 0 ? git('rev-list', '--objects', '--no-object-names', ...tips).toString() : ''
    const objects: GitObjects = {}
    for (const name of listed.match(/\w+/g) ?? []) {
      const type = git('cat-file', '-t', name).toString().trim()
      objects[name] = [type, textOrBase64(git('cat-file', '-p', name))]
    }
    return objects
  }

  close(): void {
    clearInterval(this.#timer)
  }
}
