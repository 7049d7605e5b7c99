// Loaded into a recorded step ahead of dist/. Writes down what git asks of a host, and what the renderers do.
import childProcess from 'node:child_process'
import { appendFileSync, realpathSync } from 'node:fs'
import { datedAt, Feed, gitCallOf } from './programs.ts'

const { TAP_FILE, TAP_COMMIT_DATE, RUNNER_TEMP } = process.env
const { execFile } = childProcess

childProcess.execFile = (program, args, options, done) => {
  const at = Date.now()
  const isGit = program === 'git'
  const feed = isGit ? undefined : new Feed(program, args, options.cwd, realpathSync(RUNNER_TEMP))
  const env = isGit ? { ...options.env, ...datedAt(TAP_COMMIT_DATE) } : options.env
  return execFile(program, args, { ...options, env }, (error, stdout, stderr) => {
    const outcome = { code: error?.code ?? 0, stdout: String(stdout), stderr: String(stderr) }
    const git = isGit && gitCallOf(args, env)
    const note = feed ? { run: feed.runOf(outcome) } : git && { git: { ...git, at, outcome } }
    if (note && !options.signal?.aborted) appendFileSync(TAP_FILE, `${JSON.stringify(note)}\n`)
    done(error, stdout, stderr)
  })
}
