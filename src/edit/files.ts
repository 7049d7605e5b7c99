import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs'
import { join, posix, relative, sep } from 'node:path'
import { Refusal } from '../base/errors.js'
import { isInside } from '../base/scratch.js'
import { parseText, type Parsed } from './yaml-nodes.js'

/** A checkout's files, by their paths from its root. */
export class Files {
  constructor(readonly root: string) {}

  /** The path under which Git knows it, with links followed. Undefined if it is not in the checkout. */
  locate(...parts: string[]): string | undefined {
    return this.nameOf(join(this.root, ...parts))
  }

  /** The same for a path on this machine. */
  nameOf(path: string): string | undefined {
    const real = existsSync(path) ? realpathSync(path) : undefined
    return real && isInside(this.root, real)
      ? relative(this.root, real).replaceAll(sep, '/') || '.'
      : undefined
  }

  isFolder(path: string): boolean {
    return statSync(join(this.root, path)).isDirectory()
  }

  entriesOf(folder: string): string[] {
    return readdirSync(join(this.root, folder)).map((name) => posix.join(folder, name))
  }

  text(file: string): string {
    return textToEdit(readFileSync(join(this.root, file)), file)
  }

  /** None for a file that is not YAML, such as a template: the renderer says whether that matters. */
  documents(file: string): Parsed[] {
    try {
      return parseText(this.text(file), file)
    } catch {
      return []
    }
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
