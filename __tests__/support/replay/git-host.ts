import { spawnSync } from 'node:child_process'
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { deflateSync } from 'node:zlib'
import { repositoryAddress } from '../../../lab/recording/api-paths.js'
import { bytesOf, datedAt, gitCallOf, remoteIn } from '../../../lab/recording/programs.js'
import { writeFiles } from '../../../lab/repository.js'
import { describeWrite } from './writes.js'

const EMPTY_REPOSITORY = {
  HEAD: 'ref: refs/heads/main\n',
  config: '[core]\nbare = true\n[uploadpack]\nallowFilter = true\n[receive]\nautogc = false\n',
}

/** Runs the real git, and serves it each repository from a folder, with the refs that the player has reached. */
export class GitHost {
  /** The refs that each folder has now. */
  #served = new Map()
  #stored = new Set()

  constructor(
    private recording,
    private setting,
    private player,
    private answers,
    public folder,
  ) {}

  async run(args, options) {
    const call = gitCallOf(args, options.env)
    if (call?.update) return this.#push(call, args, options)
    const refusal = call && this.answers.to(describeWrite(`${call.verb} ${call.repository}`).text)
    return refusal?.reply ?? this.#git(args, options)
  }

  /** Git itself says whether a push fits the refs. One that does is a write like any other. */
  async #push({ repository, update }, args, options) {
    const tip = this.#refsOf(repository)?.[update.ref]
    const outcome = this.#git(args, options)
    this.#served.delete(repository)
    if (outcome.code !== 0 || tip === update.commit) return outcome
    const write = describeWrite(`PUSH ${repository}`, update)
    const show = () => this.#git(['show', '--format=%an <%ae>%n%B', update.commit], options).stdout
    const { status = 200, reply } = await this.player.write({ ...write, tip, show }, options.signal)
    if (status === 409) return this.#push({ repository, update }, args, options)
    if (status === 400) return { code: 1, stdout: '', stderr: reply.message }
    return status === 200 ? outcome : reply
  }

  #git(args, { env, cwd, input }) {
    const { origin, repository } = remoteIn(args, env) ?? {}
    if (repository) this.serve(repository)
    const count = Number(env.GIT_CONFIG_COUNT ?? 0)
    const redirect = origin && {
      GIT_CONFIG_COUNT: String(count + 1),
      [`GIT_CONFIG_KEY_${count}`]: `url.file://${this.folder}/.insteadOf`,
      [`GIT_CONFIG_VALUE_${count}`]: `${origin}/`,
    }
    const sealed = {
      // No replay reaches a network, whatever address it is given.
      GIT_ALLOW_PROTOCOL: env.GIT_ALLOW_PROTOCOL === 'none' ? 'none' : 'file',
      GIT_CONFIG_NOSYSTEM: '1',
      ...datedAt(this.setting.commitDate ?? 1),
    }
    // To its end at once, so that how long it takes cannot change the order of events.
    const { error, status, stdout, stderr } = spawnSync('git', args, {
      cwd,
      input,
      env: { ...env, ...redirect, ...sealed },
    })
    const said = String(stderr ?? '').replaceAll(this.folder, origin)
    return { code: status ?? error.code, stdout: stdout ?? '', stderr: said }
  }

  #refsOf(repository) {
    return this.player.objects.get(repositoryAddress(repository))?.refs
  }

  /** Brings the repository's folder up to date. */
  serve(repository) {
    const refs = this.#refsOf(repository)
    if (!refs || refs === this.#served.get(repository)) return
    const folder = join(this.folder, repository)
    rmSync(join(folder, 'refs'), { recursive: true, force: true })
    writeFiles(folder, { ...EMPTY_REPOSITORY, ...refs })
    for (const commit of Object.values(refs)) this.#store(folder, commit)
    this.#served.set(repository, refs)
  }

  /** With all that it leads to, and nothing that comes later: https://git-scm.com/book/en/v2/Git-Internals-Git-Objects */
  #store(folder, name) {
    if (this.#stored.has(name)) return
    this.#stored.add(name)
    const [type, content] = this.recording.gitObjects[name]
    const entries = type === 'tree' ? [...content.matchAll(/^0?(\d+) \w+ (?<name>\w+)\t(.*)$/gm)] : []
    const headers = type === 'blob' ? '' : content.split('\n\n')[0]
    for (const { groups } of [...entries, ...headers.matchAll(/^(tree|parent|object) (?<name>\w+)$/gm)])
      this.#store(folder, groups.name)
    const rows = entries.flatMap(([, mode, id, path]) => [
      Buffer.from(`${mode} ${path}\0`),
      Buffer.from(id, 'hex'),
    ])
    const bytes = type === 'tree' ? Buffer.concat(rows) : bytesOf(content)
    const fan = join(folder, 'objects', name.slice(0, 2))
    mkdirSync(fan, { recursive: true })
    const file = join(fan, name.slice(2))
    // A push may have brought it, and left it read-only.
    rmSync(file, { force: true })
    writeFileSync(file, deflateSync(Buffer.concat([Buffer.from(`${type} ${bytes.length}\0`), bytes])))
  }
}
