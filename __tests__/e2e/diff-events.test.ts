import { expect } from '@jest/globals'
import { configMap } from '../../lab/fixtures.js'
import { openPullRequest, propose, pullRequestEvent, saidBy } from './support/proposals.js'
import { expectResult, recorded } from './support/scenario.js'

const GOOD = { 'app/all.yaml': configMap('a', { v: '2' }) }
const BROKEN = { 'app/kustomization.yaml': { resources: ['gone.yaml'] } }

async function deployed(scene) {
  await scene.repo.commit({ 'app/kustomization.yaml': { resources: ['all.yaml'] } })
  const base = await scene.deployApp([configMap('a', { v: '1' })])
  const diff = (env) => scene.run({ operation: 'diff', 'from-repository': true }, { env })
  return { base, diff, github: await scene.github() }
}

recorded('in a merge queue, the commit of the group is compared', async (scene) => {
  const { diff, github } = await deployed(scene)
  const queued = async (files) => {
    const head_sha = await propose(scene, files)
    const event = {
      merge_group: { head_sha, base_ref: 'refs/heads/main' },
      repository: { default_branch: 'main' },
    }
    return diff(github.env('merge_group', head_sha, event))
  }
  expect(saidBy(await queued(GOOD))).toEqual({ 'ConfigMap/a': 'configured' })
  expectResult(await queued(BROKEN), 'failed', /gone\.yaml/)
})

recorded('a merge commit of an earlier push is not compared', async (scene) => {
  const { base, diff, github } = await deployed(scene)
  const { GITHUB_SHA: merge } = await openPullRequest(scene, github, GOOD)
  const first = await scene.repo.git('rev-parse', 'proposal')
  const asTarget = (head) => pullRequestEvent(scene, github, 'pull_request_target', { head, sha: base })
  expect(saidBy(await diff(asTarget(first)))).toEqual({ 'ConfigMap/a': 'configured' })

  const head = await propose(scene, BROKEN, first)
  const jobs = [asTarget(head), pullRequestEvent(scene, github, 'pull_request', { head, sha: merge })]
  for (const step of await Promise.all(jobs.map(diff)))
    expectResult(step, 'unknown', /no merge commit of the pull request's head/)

  await openPullRequest(scene, github, BROKEN, first)
  expectResult(await diff(asTarget(await scene.repo.git('rev-parse', 'proposal'))), 'failed', /gone\.yaml/)
})
