import { mkdtempSync, writeFileSync } from 'node:fs'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import { join } from 'node:path'
import { serveGit } from './file-server.js'
import { Rules } from './github/rules.js'
import { listen, LOOPBACK } from './loopback.js'

export type Access = 'read' | 'write' | undefined

const BRANCH_RULE = `#!/bin/sh
while read -r old new ref; do
  if [ "$ref" = refs/heads/main ]; then refusal=$FOR_MAIN; else refusal=$FOR_OTHERS; fi
  if [ -n "$refusal" ]; then
    echo "$refusal" | sed "s|refs/heads/OTHER|$ref|" >&2
    exit 1
  fi
done
`

/** Git's own server behind a check of the token, as the hosts have it: 401 without a valid one, 403 without the right. */
export class GitHost {
  /** Reading takes a token too. */
  isPrivate = false
  rules = new Rules()
  /** Runs after a client has seen the branch's tip, and before its push arrives. */
  beforePush?: () => Promise<unknown>
  /** Takes the next push, and drops the connection in place of the answer. */
  losesAnswer = false
  /** Answers every request with 502. */
  isDown = false
  /** Runs at the moment that the answer is lost. */
  onLostAnswer?: () => void
  readonly tokensSeen = new Set<string>()
  url = ''
  #hooks?: string

  constructor(
    private readonly folder: string,
    private readonly accessOf: (token: string, repository: string) => Access,
  ) {}

  /** As a host of its own, with no API. */
  async start(): Promise<this> {
    this.url = `http://${LOOPBACK}:${await listen(createServer((request, response) => this.serve(request, response)))}`
    return this
  }

  serve(request: IncomingMessage, response: ServerResponse): void {
    if (this.isDown) return void response.writeHead(502).end()
    const url = new URL(request.url ?? '', 'http://lab')
    const basic = Buffer.from(request.headers.authorization?.split(' ')[1] ?? '', 'base64').toString()
    const token = basic.slice(basic.indexOf(':') + 1)
    if (token) this.tokensSeen.add(token)
    const access = token ? this.accessOf(token, url.pathname.slice(1).replace(/\.git\/.*/, '')) : undefined
    const isPush = url.href.endsWith('git-receive-pack')
    if (!access && (isPush || this.isPrivate || token))
      return void response.writeHead(401, { 'www-authenticate': 'Basic realm="lab"' }).end()
    if (isPush && access !== 'write')
      return void response
        .writeHead(403, { 'content-type': 'text/plain' })
        .end('Write access is not granted.')
    this.#pass(url, request, response).catch(() => response.writeHead(404).end())
  }

  async #pass(url: URL, request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (url.pathname.endsWith('/git-receive-pack')) {
      await this.beforePush?.()
      if (this.losesAnswer) response.end = () => (this.onLostAnswer?.(), response.destroy())
      this.losesAnswer = false
    }
    const settings = Object.entries({
      'core.hooksPath': (this.#hooks ??= this.#writeHooks()),
      'receive.denyCurrentBranch': 'ignore',
      'receive.denyNonFastForwards': 'true',
      'uploadpack.allowFilter': 'true',
    })
    await serveGit(this.folder, url, request, response, {
      FOR_MAIN: this.rules.refusalOfPush('main'),
      FOR_OTHERS: this.rules.refusalOfPush('OTHER'),
      GIT_CONFIG_PARAMETERS: settings.map(([name, value]) => `'${name}=${value}'`).join(' '),
    })
  }

  #writeHooks(): string {
    const folder = mkdtempSync(join(this.folder, 'hooks-'))
    writeFileSync(join(folder, 'pre-receive'), BRANCH_RULE, { mode: 0o755 })
    return folder
  }
}
