import { spawn } from 'node:child_process'
import { createReadStream } from 'node:fs'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { listen, LOOPBACK } from './loopback.js'

/** Serves `<root>/<owner>/<name>.git` over Git's smart HTTP, and other paths as files, which makes a Helm repository. */
export async function startFileServer(root: string): Promise<string> {
  const server = createServer((request, response) => {
    const url = new URL(request.url ?? '', 'http://lab')
    const missing = (): void => void response.writeHead(404).end()
    if (url.pathname.includes('.git/')) serveGit(root, url, request, response).catch(missing)
    else createReadStream(join(root, url.pathname)).on('error', missing).pipe(response)
  })
  return `http://${LOOPBACK}:${await listen(server)}`
}

export async function serveGit(
  root: string,
  url: URL,
  request: IncomingMessage,
  response: ServerResponse,
  env: NodeJS.ProcessEnv = {},
): Promise<void> {
  const backend = spawn('git', ['http-backend'], {
    stdio: ['pipe', 'pipe', 'ignore'],
    env: {
      PATH: process.env.PATH,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: '1',
      // Allows pushes, which the source hydrator makes.
      REMOTE_USER: 'lab',
      GIT_PROTOCOL: request.headers['git-protocol']?.toString(),
      PATH_INFO: url.pathname,
      QUERY_STRING: url.search.slice(1),
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers['content-type'],
      HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
      ...env,
    },
  })
  // The backend may exit without reading its input.
  request.pipe(backend.stdin.on('error', () => {}))
  const output = await buffer(backend.stdout)
  const end = output.indexOf('\r\n\r\n')
  for (const line of output.subarray(0, end).toString().split('\r\n')) {
    const [name = '', value = ''] = line.split(': ')
    if (name === 'Status') response.statusCode = parseInt(value)
    else response.setHeader(name, value)
  }
  response.end(output.subarray(end + 4))
}
