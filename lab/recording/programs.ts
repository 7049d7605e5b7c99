// The recorded step's own Node loads this file, so it has only types that Node can strip, and imports only Node.
import { createHash } from 'node:crypto'
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'

export interface Outcome {
  /** The exit code, or why the program did not start. */
  code: number | string
  stdout: string
  stderr: string
}

/** Contents that are not text are in base64. Null stands for a file that was removed. */
type Contents = Record<string, string | { base64: string } | null>

/** What a renderer did with what it was fed. */
export interface ProgramRun extends Outcome {
  fed: string
  /** By `<number of the folder>/path`. */
  wrote?: Contents
}

/** What a run of git asks of a host. A push with no `commit` only tries the token. */
export interface GitCall {
  verb: 'READ' | 'PUSH'
  /** Such as `acme/shop.git`. */
  repository: string
  origin: string
  update?: { ref: string; commit: string; force?: true }
}

export function remoteIn(args: string[], env: NodeJS.ProcessEnv): Omit<GitCall, 'verb'> | undefined {
  const settings = Object.entries(env).flatMap(([name, value]) => (name.startsWith('GIT_') ? value : []))
  const [, origin, repository] =
    /(https?:\/\/[^/\s]+)\/(\S+\.git)\b/.exec([...args, ...settings].join(' ')) ?? []
  return origin && repository ? { origin, repository } : undefined
}

export function gitCallOf(args: string[], env: NodeJS.ProcessEnv): GitCall | undefined {
  const remote = remoteIn(args, env)
  if (remote && args.some((it) => ['fetch', 'ls-remote', 'clone'].includes(it)))
    return { verb: 'READ', ...remote }
  if (!remote || !args.includes('push')) return undefined
  const [, plus, commit, ref] = /(\+?)([0-9a-f]{40}):(\S+)/.exec(args.join(' ')) ?? []
  const isForced = plus === '+' || args.some((it) => /^(-f|--force)/.test(it))
  const update = commit && ref ? { ref, commit, ...(isForced && { force: true as const }) } : undefined
  return { verb: 'PUSH', ...remote, update }
}

/** With its date fixed, a commit's name depends on nothing but its parent, files, author and message. */
export function datedAt(seconds: number): NodeJS.ProcessEnv {
  return { GIT_AUTHOR_DATE: `${seconds} +0000`, GIT_COMMITTER_DATE: `${seconds} +0000` }
}

/** The temporary folders that a run of a renderer names, as they are just before it. */
export class Feed {
  /** The command, with a digest of each folder's files in place of its path. */
  readonly text: string
  readonly #temp: string
  readonly #folders: string[]
  readonly #before: Map<string, Buffer>[]

  constructor(program: string, args: string[], cwd: string | undefined, temp: string) {
    // These are the cluster's kinds, which other scenes add to.
    const words = args.map((it) => it.replace(/^(--(?:helm-)?api-versions=).*/, '$1…'))
    const command = [program, ...words.filter((it, index) => !it.endsWith('…') || it !== words[index - 1])]
    const line = command.join(' ') + (cwd ? ` in ${cwd}` : '')
    const [, ...rests] = line.split(temp)
    this.#temp = temp
    this.#folders = [...new Set(rests.map((rest) => temp + (/^(\/[\w-]+){2}/.exec(rest)?.[0] ?? '')))]
    this.#before = this.#folders.map(filesIn)
    const digests = this.#before.map(digestOf)
    this.text = this.#folders.reduce((text, it, index) => text.replaceAll(it, `<${digests[index]}>`), line)
  }

  /** Call it once the program has ended. */
  runOf({ code, stdout, stderr }: Outcome): ProgramRun {
    const wrote: Contents = {}
    for (const [index, after] of this.#folders.map(filesIn).entries()) {
      const before = this.#before[index] ?? new Map<string, Buffer>()
      for (const name of before.keys()) if (!after.has(name)) wrote[`${index}/${name}`] = null
      for (const [name, bytes] of after)
        if (!before.get(name)?.equals(bytes)) wrote[`${index}/${name}`] = textOrBase64(bytes)
    }
    const portable = (text: string): string =>
      this.#folders
        .reduce((text, it, index) => text.replaceAll(it, `<folder ${index}>`), text)
        .replaceAll(this.#temp, '<temp>')
    const run = { fed: this.text, code, stdout: portable(stdout), stderr: portable(stderr) }
    return Object.keys(wrote).length > 0 ? { ...run, wrote } : run
  }

  /** Does to these folders what the recorded run did to its own. */
  repeat({ code, stdout, stderr, wrote = {} }: ProgramRun): Outcome {
    for (const [place, content] of Object.entries(wrote)) {
      const [index, ...path] = place.split('/')
      const file = join(this.#folders[Number(index)] ?? this.#temp, ...path)
      mkdirSync(dirname(file), { recursive: true })
      if (content === null) rmSync(file)
      else writeFileSync(file, bytesOf(content))
    }
    const local = (text: string): string =>
      this.#folders
        .reduce((text, it, index) => text.replaceAll(`<folder ${index}>`, it), text)
        .replaceAll('<temp>', this.#temp)
    return { code, stdout: local(stdout), stderr: local(stderr) }
  }
}

export function textOrBase64(bytes: Buffer): string | { base64: string } {
  return Buffer.from(bytes.toString()).equals(bytes) ? bytes.toString() : { base64: bytes.toString('base64') }
}

export function bytesOf(content: string | { base64: string }): Buffer {
  return typeof content === 'string' ? Buffer.from(content) : Buffer.from(content.base64, 'base64')
}

export function withSortedKeys(_: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
}

function filesIn(folder: string): Map<string, Buffer> {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((it) => it.isFile())
  const paths = files.map(({ parentPath, name }) => join(parentPath, name)).sort()
  return new Map(paths.map((path) => [relative(folder, path), readFileSync(path)]))
}

function digestOf(files: Map<string, Buffer>): string {
  const hash = createHash('sha256')
  for (const [name, bytes] of files) hash.update(`${name}\0`).update(inOrder(bytes)).update('\0')
  return hash.digest('hex').slice(0, 12)
}

/** A file may be written from an object of the cluster, whose keys a recording does not keep in order. */
function inOrder(bytes: Buffer): Buffer | string {
  try {
    return JSON.stringify(JSON.parse(bytes.toString()), withSortedKeys)
  } catch {
    return bytes
  }
}
