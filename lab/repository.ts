import { execFile } from 'node:child_process'
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { stringify } from 'yaml'
import type { LabInfo } from './lab.js'

/** Text, or objects to write as YAML documents. Null deletes the file. */
export type Files = Record<string, string | object | object[] | null>

export function writeFiles(folder: string, files: Files): void {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name)
    mkdirSync(dirname(path), { recursive: true })
    if (content === null) rmSync(path)
    else writeFileSync(path, typeof content === 'string' ? content : toYaml([content].flat()))
  }
}

function toYaml(objects: object[]): string {
  return objects
    .map((object) => stringify(object, { version: '1.1', aliasDuplicateObjects: false }))
    .join('---\n')
}

/** A Git repository that the lab serves. A commit is visible at once, as after a push. */
export class Repository {
  readonly fullName: string
  readonly url: string
  readonly folder: string

  constructor(lab: LabInfo, name: string) {
    this.fullName = `acme/${name}`
    this.url = `${lab.files.url}/${this.fullName}.git`
    this.folder = join(lab.files.folder, `${this.fullName}.git`)
    mkdirSync(this.folder, { recursive: true })
  }

  async commit(files: Files): Promise<string> {
    writeFiles(this.folder, files)
    await this.git('init', '--quiet', '--initial-branch=main')
    await this.git('add', '--all')
    await this.git('commit', '--quiet', '--allow-empty', '--message=Change')
    return this.git('rev-parse', 'HEAD')
  }

  async git(...args: string[]): Promise<string> {
    const identity = [
      '-c',
      'user.name=lab',
      '-c',
      'user.email=lab@example.invalid',
      '-c',
      'commit.gpgsign=false',
    ]
    const { stdout } = await promisify(execFile)('git', [...identity, ...args], { cwd: this.folder })
    return stdout.trim()
  }
}
