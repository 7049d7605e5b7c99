import { mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { isAbsolute, join, relative, sep } from 'node:path'

/** Private folders and files, which are removed when the signal aborts. */
export class Scratch {
  #root?: string

  constructor(
    private readonly env: NodeJS.ProcessEnv,
    private readonly signal: AbortSignal,
  ) {
    signal.addEventListener('abort', () => this.#remove())
  }

  folder(): string {
    this.signal.throwIfAborted()
    this.#root ??= realpathSync(mkdtempSync(join(this.env.RUNNER_TEMP ?? tmpdir(), 'gitops-sync-')))
    return mkdtempSync(this.#root + sep)
  }

  file(name: string, content: string | Uint8Array): string {
    const path = join(this.folder(), name)
    writeFileSync(path, content)
    return path
  }

  #remove(): void {
    try {
      if (this.#root) rmSync(this.#root, { recursive: true, force: true, maxRetries: 3 })
    } catch {
      // A program that is being stopped may still write there. That must not cost the step its verdict.
    }
  }
}

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path)
  return way.split(sep)[0] !== '..' && !isAbsolute(way)
}
