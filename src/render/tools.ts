import { memoize, once } from 'es-toolkit/function'
import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import type { Scratch } from '../base/scratch.js'
import type { Git } from '../clients/git/git.js'
import type { Exclusions } from '../clients/git/repository.js'
import type { Artifact, GitRevision, RemoteChart } from '../model/source.js'
import { download, isChart, pullChart, switches } from './helm.js'
import { Programs } from './programs.js'
import { ignoredByFlux } from './source-ignore.js'
import { Tree } from './tree.js'

/** What every renderer works with: the programs, and the files of sources, each fetched once in a run. */
export class RenderTools {
  readonly programs = once(() => Programs.sealed(this.env, this.scratch, this.signal))
  readonly #treeAt = memoize((root: string) => new Tree(root, this.scratch))

  constructor(
    readonly git: Git,
    readonly scratch: Scratch,
    private readonly env: NodeJS.ProcessEnv,
    private readonly signal: AbortSignal,
  ) {}

  async commitOf({ url, revision }: GitRevision): Promise<string> {
    return (await this.git.repository(url).resolve(revision)).commit
  }

  async checkout(git: GitRevision, exclusions?: Exclusions): Promise<Tree> {
    return this.#treeAt(await this.git.repository(git.url).checkout(await this.commitOf(git), exclusions))
  }

  /** The files that Flux's source-controller would hand on. */
  async artifact(artifact: Artifact): Promise<Tree> {
    if (artifact.from === 'oci') return this.#pulledArtifact(artifact)
    return this.checkout(artifact, ignoredByFlux(artifact.ignore))
  }

  /** The chart is the tree's root. */
  readonly chart: (chart: RemoteChart) => Promise<Tree> = memoize(
    async (chart: RemoteChart) => {
      const folder = this.scratch.folder()
      await pullChart(this.programs(), chart, folder)
      return this.#treeAt(
        readdirSync(folder)
          .map((name) => join(folder, name))
          .find(isChart) ?? folder,
      )
    },
    { getCacheKey: (chart) => JSON.stringify(chart) },
  )

  readonly #pulledArtifact = memoize(
    async ({ url, revision, insecure }: Artifact & { from: 'oci' }) => {
      const folder = this.scratch.folder()
      const address = `${url}${revision.includes(':') ? '@' : ':'}${revision}`
      const flags = [`--output=${folder}`, ...switches({ 'insecure-registry': insecure })]
      await download(
        this.programs(),
        ['pull', 'artifact', ...flags, '--', address],
        `fetch ${address}`,
        'flux',
      )
      return this.#treeAt(folder)
    },
    { getCacheKey: ({ url, revision }) => `${url} ${revision}` },
  )
}
