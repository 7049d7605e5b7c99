import { memoize } from 'es-toolkit/function'
import { attempt } from 'es-toolkit/util'
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs'
import { basename, dirname, join, posix, relative, sep } from 'node:path'
import { globSync } from 'tinyglobby'
import { Refusal } from '../base/errors.js'
import { isInside } from '../base/scratch.js'
import { parseText, type Parsed } from './yaml-nodes.js'

/** A checkout's files, by their paths from its root. */
export class Files {
  constructor(readonly root: string) {}

  /** The path under which Git knows it, with links followed. Undefined if it is not in the checkout. */
  locate(...parts: string[]): string | undefined {
    const path = join(this.root, ...parts)
    return existsSync(path) ? this.nameOf(path) : undefined
  }

  /** The same for a path on this machine, which need not exist yet. */
  nameOf(path: string): string | undefined {
    const real = withLinksFollowed(path)
    return isInside(this.root, real) ? relative(this.root, real).replaceAll(sep, '/') || '.' : undefined
  }

  isFolder(path: string): boolean {
    return statSync(join(this.root, path)).isDirectory()
  }

  entriesOf(folder: string): string[] {
    return readdirSync(join(this.root, folder)).map((name) => posix.join(folder, name))
  }

  /** The files below a folder that match a pattern, in the order of their names. */
  matching(pattern: string, folder = '.'): string[] {
    const found = globSync(pattern, { cwd: join(this.root, folder), dot: true })
    return found.sort().flatMap((path) => this.locate(folder, path) ?? [])
  }

  /** For a search, which any file may be put to. */
  mentions(file: string, words: RegExp): boolean {
    return words.test(readFileSync(join(this.root, file), 'latin1'))
  }

  /** Empty for a file that is yet to be made. */
  readonly text: (file: string) => string = memoize((file: string) =>
    this.locate(file) ? textToEdit(readFileSync(join(this.root, file)), file) : '',
  )

  /** None for a file that is not YAML, such as a template: the renderer says whether that matters. */
  readonly documents: (file: string) => Parsed[] = memoize(
    (file: string) => attempt(() => parseText(this.text(file), file))[1] ?? [],
  )
}

function withLinksFollowed(path: string): string {
  return existsSync(path) ? realpathSync(path) : join(withLinksFollowed(dirname(path)), basename(path))
}

/** Remembers an answer about a folder for as long as its checkout is in use. */
export function perFolder<T>(
  answer: (files: Files, folder: string) => T,
): (files: Files, folder: string) => T {
  const known = new WeakMap<Files, (folder: string) => T>()
  return (files, folder) => {
    const about = known.get(files) ?? memoize((it: string) => answer(files, it))
    known.set(files, about)
    return about(folder)
  }
}

/** A byte order mark is kept, so that writing the text gives the same bytes. */
export function textToEdit(bytes: Uint8Array, file: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes)
  } catch {
    throw new Refusal(`${file} is not UTF-8 text, so it cannot be edited. Save it as UTF-8.`)
  }
}

export function isUnder(folder: string, file: string): boolean {
  return folder === '.' || file.startsWith(`${folder}/`)
}

/** Who reads a file besides the target, from the best to write to down to the worst. */
const SHARING = ['nobody', 'other targets', 'others'] as const
export type Sharing = (typeof SHARING)[number]

export function isSharedMore(one: Sharing, other: Sharing): boolean {
  return SHARING.indexOf(one) > SHARING.indexOf(other)
}
