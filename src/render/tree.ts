import { cpSync, existsSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { join, relative, resolve } from 'node:path'
import pLimit from 'p-limit'
import { isInside, type Scratch } from '../base/scratch.js'
import { decode } from '../base/text.js'
import { BrokenSource, Unrenderable } from './errors.js'
import { parseDocuments } from './kubectl-yaml.js'

/** The files of a commit, an artifact or a chart. Renders share them, so nobody writes there but through `borrow`. */
export class Tree {
  #copy?: Tree
  readonly #oneAtATime = pLimit(1)

  constructor(
    readonly root: string,
    private readonly scratch: Scratch,
    /** The submodules that could not be fetched, by their paths, each with why. */
    readonly gaps: ReadonlyMap<string, string> = new Map(),
  ) {}

  /** Where a path leads from `from`, a folder of this tree. It need not exist. */
  locate(path: string, from = this.root): string {
    const named = resolve(from, path)
    const real = existsSync(named) ? realpathSync(named) : named
    if (!isInside(this.root, real)) throw new BrokenSource(`${path} is outside the repository.`)
    this.#refuseGaps((gap) => isInside(gap, real))
    return real
  }

  /** The folder that a target names. To a controller, a leading slash means the root. */
  folder(path: string): string {
    const folder = this.locate(join('.', path))
    if (!isFolder(folder)) throw new BrokenSource(`the folder ${path} does not exist.`)
    return folder
  }

  /** For a folder that is read with all that is below it. */
  requireWhole(folder: string): void {
    this.#refuseGaps((gap) => isInside(folder, gap))
  }

  #refuseGaps(isNeeded: (gap: string) => boolean): void {
    for (const [path, why] of this.gaps)
      if (isNeeded(join(this.root, path))) throw new Unrenderable(`it needs the submodule ${path}: ${why}`)
  }

  /** A path as its repository has it. */
  nameOf(path: string): string {
    return relative(this.root, path) || '.'
  }

  text(file: string): string {
    return decode(readFileSync(file), this.nameOf(file))
  }

  documents(file: string): unknown[] {
    return documentsIn(this.text(file), this.nameOf(file))
  }

  /** Lends a copy, for a program that writes beside its input. The files in `restore` are put back afterwards. */
  borrow<T>(restore: readonly string[], work: (copy: Tree) => Promise<T>): Promise<T> {
    return this.#oneAtATime(async () => {
      const copy = (this.#copy ??= this.#copied())
      try {
        return await work(copy)
      } finally {
        for (const file of restore) {
          const twin = join(copy.root, this.nameOf(file))
          if (existsSync(file)) writeFileSync(twin, readFileSync(file))
          else rmSync(twin, { force: true })
        }
      }
    })
  }

  #copied(): Tree {
    const root = this.scratch.folder()
    cpSync(this.root, root, { recursive: true, verbatimSymlinks: true })
    return new Tree(root, this.scratch, this.gaps)
  }
}

export function documentsIn(text: string, name: string): unknown[] {
  try {
    return parseDocuments(text, name).map(({ value }) => value)
  } catch (error) {
    throw new BrokenSource((error as Error).message)
  }
}

export function isFolder(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false
}

export function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false
}
