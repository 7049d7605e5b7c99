import { expect } from '@jest/globals'
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { writeFiles } from '../../../lab/repository.js'
import { everyTarget, isChange } from '../../../src/model/report.js'
import { expectResult, until } from './scenario.js'

const KINDS = [
  { group: 'apps', kind: 'Deployment' },
  ...['ConfigMap', 'Secret', 'Service', 'PersistentVolumeClaim'].map((kind) => ({ group: '', kind })),
]

/** Commits to a branch of its own, and leaves main as it is. */
export async function propose({ repo }, files, from = 'main') {
  await repo.git('checkout', '--quiet', '-B', 'proposal', from)
  const commit = await repo.commit(files)
  await repo.git('checkout', '--quiet', 'main')
  return commit
}

/** Proposes as GitHub does, with a merge commit that no branch holds. Gives the job's variables. */
export async function openPullRequest(scene, github, files, from = undefined) {
  const git = (...args) => scene.repo.git(...args)
  const head = await propose(scene, files, from)
  const tree = await git('merge-tree', '--write-tree', 'main', head)
  const merge = await git('commit-tree', '-p', 'main', '-p', head, '-m', 'Merge', tree)
  await git('update-ref', 'refs/pull/1/merge', merge)
  return pullRequestEvent(scene, github, 'pull_request', { head, sha: merge })
}

/** Moves the pull request to `head`, and leaves its merge ref as it is. `sha` is the job's GITHUB_SHA. */
export function pullRequestEvent(scene, github, event, { head, sha }) {
  const base = { ref: 'main', repo: { default_branch: 'main' } }
  const pull = {
    number: 1,
    state: 'open',
    base,
    head: { sha: head, ref: 'proposal', repo: { full_name: scene.repo.fullName } },
  }
  github.pulls.set(1, pull)
  return github.env(event, sha, { action: 'opened', number: 1, pull_request: pull })
}

/** Commits `files` to a branch of the same repository, and stages that commit as the submodule `base`. */
export async function stageSubmodule({ repo }, branch, files, url = repo.url) {
  const path = 'base'
  await repo.git('reset', '--quiet', '--hard')
  const back = await repo.git('branch', '--show-current')
  await repo.git('switch', '--quiet', '--orphan', branch)
  const commit = await repo.commit(files)
  await repo.git('switch', '--quiet', back)
  mkdirSync(join(repo.folder, path), { recursive: true })
  await repo.git('update-index', '--add', '--cacheinfo', `160000,${commit},${path}`)
  writeFiles(repo.folder, {
    '.gitmodules': `[submodule "${path}"]\n\tpath = ${path}\n\turl = ${url}\n`,
  })
}

export const rowsOf = (step) => everyTarget(step.report.targets).flatMap(({ resources }) => resources)

/** What a diff says of the workloads and their settings, as `Kind/name: action`. */
export function saidBy(step) {
  expectResult(step, 'succeeded')
  const rows = rowsOf(step).filter(
    (row) => isChange(row) && !row.hook && KINDS.some(({ kind }) => kind === row.kind),
  )
  return Object.fromEntries(rows.map(({ kind, name, action }) => [`${kind}/${name}`, action]))
}

async function snapshotOf(scene) {
  const lists = await Promise.all(KINDS.map((kind) => scene.cluster.list({ ...kind, namespace: scene.name })))
  const objects = lists
    .flat()
    .filter(({ metadata, type }) => !metadata.deletionTimestamp && type !== 'helm.sh/release.v1')
  const entries = objects.map(({ kind, metadata: { name, labels }, spec, data }) => [
    `${kind}/${name}`,
    { labels, spec, data },
  ])
  return Object.fromEntries(entries)
}

function changesBetween(before, after) {
  const changed = Object.keys({ ...before, ...after }).filter(
    (key) => !isDeepStrictEqual(before[key], after[key]),
  )
  return Object.fromEntries(
    changed.map((key) => [key, !before[key] ? 'created' : after[key] ? 'configured' : 'pruned']),
  )
}

/** Runs each diff, then merges the proposal and deploys it. The cluster must change as every one of them said. */
export async function expectForetold(scene, expected, diffs, deploy) {
  const before = await snapshotOf(scene)
  const steps = await Promise.all(diffs.map((diff) => diff()))
  for (const step of steps) expect(saidBy(step)).toEqual(expected)
  expect(await snapshotOf(scene)).toEqual(before)

  await scene.repo.git('merge', '--quiet', '--no-edit', 'proposal')
  expectResult(await deploy(), 'succeeded')
  // What a deleted child held goes a moment after it.
  const pruned = Object.keys(expected).filter((key) => expected[key] === 'pruned')
  const after = await until('the pruning to end', async () => {
    const now = await snapshotOf(scene)
    return pruned.every((key) => !now[key]) && now
  })
  expect(changesBetween(before, after)).toEqual(expected)
  for (const { kind, name, imageChanges = [] } of steps.flatMap(rowsOf).filter((row) => !row.hook))
    for (const { to } of imageChanges)
      expect(JSON.stringify(after[`${kind}/${name}`])).toContain(`"image":"${to}"`)
  return steps
}
