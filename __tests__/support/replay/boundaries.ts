// Where the product meets the world: HTTP, other programs, GitHub's client, time and chance.
// Import this ahead of src/, which must then be imported on demand.
import { GitHub } from '@actions/github/lib/utils'
import { jest } from '@jest/globals'
import * as childProcess from 'node:child_process'
import * as crypto from 'node:crypto'
import { EventEmitter } from 'node:events'
import http from 'node:http'
import https from 'node:https'
import { Writable } from 'node:stream'
import { replayedId } from './writes.js'

let world

jest.unstable_mockModule('node:child_process', () => ({ ...childProcess, execFile }))
jest.unstable_mockModule('node:crypto', () => ({ ...crypto, randomUUID: () => replayedId(world.ids++) }))
// Without the plugins for retries and throttling, whose queue would carry one replay's time into the next.
jest.unstable_mockModule('@actions/github', () => ({
  getOctokit: (auth, options) => new GitHub({ ...options, auth, request: { fetch: world.github } }),
}))

/** While `work` runs, the product reaches only `send`, `run` and `github`, and knows only this clock. */
export async function within({ clock, ...given }, work) {
  world = { ...given, ids: 0 }
  const replacements = [
    [http, 'request', request],
    [https, 'request', request],
    [Date, 'now', () => clock.now()],
    [Math, 'random', () => 0.5],
    [globalThis, 'setTimeout', (call, ms = 0) => ({ cancel: clock.after(ms, call) })],
    [globalThis, 'clearTimeout', (timer) => timer?.cancel()],
  ]
  const originals = replacements.map(([owner, name]) => [owner, name, owner[name]])
  for (const [owner, name, value] of replacements) owner[name] = value
  try {
    return await clock.through(work())
  } finally {
    for (const [owner, name, value] of originals) owner[name] = value
  }
}

function request({ method, path, headers }) {
  const sent = new EventEmitter()
  const life = new AbortController()
  const respond = ({ status, headers = {}, body }) => {
    life.signal.addEventListener('abort', () => body.destroy(life.signal.reason))
    body.on('error', () => {}).on('close', () => sent.emit('close'))
    sent.emit('response', Object.assign(body, { statusCode: status, headers }))
  }
  return Object.assign(sent, {
    destroy: (reason) => life.abort(reason),
    end: (body) =>
      world
        .send({ method, path, accept: headers.accept, body }, life.signal)
        .then(respond, (error) => sent.emit('error', error)),
  })
}

function execFile(program, args, options, done) {
  const input = []
  const report = ({ code, stdout, stderr }) =>
    done(code === 0 ? null : { code }, Buffer.from(stdout), Buffer.from(stderr))
  const stdin = new Writable({ write: (chunk, _, next) => (input.push(chunk), next()) })
  const { run } = world
  stdin.on('finish', () =>
    run(program, args, { ...options, input: Buffer.concat(input) }).then(report, (error) =>
      done(error, Buffer.alloc(0), Buffer.from(String(error))),
    ),
  )
  return { stdin }
}
