import { afterAll, expect, jest, test } from '@jest/globals'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { JOB_TOKEN, LoopbackGitHub } from '../../lab/github.js'
import { GitHub } from '../../src/forge/client.js'
import { readContext } from '../../src/forge/context.js'
import { defaultInputs } from '../../src/inputs/check.js'
import { Reporter } from '../../src/report/github-reporter.js'
import { emptyReport } from '../../src/run/dispatch.js'

// The client would leave up to three seconds between writes.
jest.unstable_mockModule('@octokit/plugin-throttling', () => ({ throttling: () => ({}) }))

const folder = mkdtempSync(join(tmpdir(), 'github-'))
afterAll(() => rmSync(folder, { recursive: true }))
const [TIP, HEAD] = ['0', '7'].map((digit) => digit.repeat(40))
const STATUS = { commitStatus: 'deploy' }
const ON_COMMENT = ['issue_comment', { issue: { number: 7, pull_request: {} } }]

async function startGitHub() {
  const server = await new LoopbackGitHub(folder, 'acme/shop').start()
  server.pulls.set(7, { number: 7, head: { sha: HEAD, label: 'stranger:fix' } })
  return server
}

/** Reports a green step as the inputs ask, and gives the warnings. */
async function report(server, [name, event], inputs, meanwhile = () => {}) {
  const warnings = []
  const reporter = new Reporter(new GitHub(readContext(server.env(name, TIP, event)), JOB_TOKEN), {
    inputs: { ...defaultInputs(), ...inputs },
    environment: inputs.githubEnvironment && { name: inputs.githubEnvironment },
    save() {},
    warn: (warning) => warnings.push(warning),
  })
  await reporter.begin()
  await reporter.beginDeployment()
  meanwhile()
  const green = emptyReport('sync', 'succeeded', 'Done.')
  reporter.decided(green)
  await reporter.finish(green)
  return warnings
}

const run = { head_sha: HEAD, head_branch: 'fix', head_repository: { owner: { login: 'stranger' } } }
test.each([
  ON_COMMENT,
  ['workflow_run', { workflow_run: { ...run, event: 'pull_request' } }],
  ['workflow_run', { workflow_run: { ...run, event: 'push' } }],
])('on %s, reports go to the pull request and the commit that the event is about', async (name, event) => {
  const server = await startGitHub()
  expect(await report(server, [name, event], { ...STATUS, comment: 'deploy' })).toEqual([])
  expect([server.statuses, server.comments]).toMatchObject([[{ sha: HEAD }, { sha: HEAD }], [{ issue: 7 }]])
})

test('a commit that is pushed during the run does not get its verdict', async () => {
  const server = await startGitHub()
  await report(server, ON_COMMENT, STATUS, () => (server.pulls.get(7).head.sha = '8'.repeat(40)))
  expect(server.statuses.at(-1)).toMatchObject({ sha: HEAD, state: 'success' })
})

test("when a comment's pull request cannot be read, no other commit gets the status", async () => {
  const server = Object.assign(await startGitHub(), { permissions: ['statuses: write'] })
  expect(await report(server, ON_COMMENT, STATUS)).toEqual([expect.stringContaining('pull-requests: read')])
  expect(server.statuses).toEqual([])
})

test.each([
  ['issues/7/comments', 'comments', { comment: 'deploy' }],
  ['check-runs', 'checks', { check: 'deploy' }],
  ['deployments', 'deployments', { githubEnvironment: 'staging' }],
])('a POST to %s that took effect behind a 502 is not repeated', async (path, made, inputs) => {
  const server = await startGitHub()
  server.lostReplies.add(`POST ${path}`)
  expect(await report(server, ['pull_request', { pull_request: server.pulls.get(7) }], inputs)).toEqual([])
  expect([server.lostReplies.size, server[made].length]).toEqual([0, 1])
})

test('a POST that had no effect is repeated', async () => {
  const server = Object.assign(await startGitHub(), {
    failure: { status: 502, message: 'Bad Gateway', times: 1 },
  })
  expect(await report(server, ['push'], { check: 'deploy' })).toEqual([])
  expect(server.checks).toMatchObject([{ conclusion: 'success' }])
})

test.each([
  ['Resource not accessible by integration', /needs the permission "checks: write"/],
  ['The organization has an IP allow list enabled', /^[^"]*answered 403.*IP allow list[^"]*$/],
  ['Repository was archived so is read-only.', /answered 403.*archived/],
  ['You have triggered an abuse detection mechanism', /rate limit is used up/],
])('the 403 "%s" is given its own cause', async (message, warning) => {
  const server = Object.assign(await startGitHub(), { failure: { status: 403, message } })
  expect(await report(server, ['push'], { check: 'deploy' })).toEqual([expect.stringMatching(warning)])
})
