import { memoize, once } from 'es-toolkit/function'
import { readdirSync, rmSync } from 'node:fs'
import { join, relative, sep } from 'node:path'
import type { Scratch } from '../base/scratch.js'
import type { Git } from '../clients/git/git.js'
import type { Exclusions } from '../clients/git/repository.js'
import type { Artifact, Copy, GitRevision, RemoteChart } from '../model/source.js'

import { download, isChart, pullChart, switches } from './helm.js'
import { Programs } from './programs.js'
import { ignoredByFlux } from './source-ignore.js'
import { copyWithSubmodules, hasSubmodules } from './submodules.js'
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

  /** With its submodules, as Argo CD has them. */
  async checkout(git: GitRevision, exclusions?: Exclusions): Promise<Tree> {
    const [{ url }, revision] = [git, await this.commitOf(git)]
    const repository = this.git.repository(url)
    if (hasSubmodules(await repository.checkout(revision)))
      return this.#withSubmodules([{ url, revision }, exclusions])
    return this.#treeAt(await repository.checkout(revision, exclusions))
  }

  /** The files that Flux's source-controller, or an ArtifactGenerator after it, would hand on. */
  async artifact(artifact: Artifact): Promise<Tree> {
    const tree = await (artifact.from === 'oci' ? this.#pulledArtifact(artifact) : this.#packed(artifact))
    return artifact.copies ? this.#generated([tree, artifact.copies]) : tree
  }

  async #packed(artifact: Artifact & { from: 'git' }): Promise<Tree> {
    const exclusions = ignoredByFlux(artifact.ignore, artifact.sparseCheckout)
    if (artifact.withSubmodules) return this.checkout(artifact, exclusions)
    return this.#treeAt(
      await this.git.repository(artifact.url).checkout(await this.commitOf(artifact), exclusions),
    )
  }

  readonly #withSubmodules = memoize(
    async ([git, exclusions]: [GitRevision, Exclusions | undefined]) => {
      const root = this.scratch.folder()
      const gaps = await copyWithSubmodules(this.git, git, root)
      const files = readdirSync(root, { recursive: true, withFileTypes: true })
        .filter((entry) => !entry.isDirectory())
        .map(({ parentPath, name }) => relative(root, join(parentPath, name)).replaceAll(sep, '/'))
      for (const path of exclusions?.among(files, root) ?? [])
        rmSync(join(root, path), { force: true, recursive: true })
      return new Tree(root, this.scratch, new Map(gaps))
    },
    { getCacheKey: ([git, exclusions]) => JSON.stringify([git, exclusions?.name]) },
  )

  readonly #generated = memoize(
    async ([tree, copies]: [Tree, Copy[]]) =>
      (await import('./flux/generated-artifact.js')).generateArtifact(tree, copies, this.scratch),
    { getCacheKey: ([{ root }, copies]) => JSON.stringify([root, copies]) },
  )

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
