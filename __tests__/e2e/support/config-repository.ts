import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { application, deployment } from '../../../lab/fixtures.js'
import { expectResult } from './scenario.js'

export const TOKEN = 'token-for-the-config-repository'

export const overlay = (tag) =>
  `# Ask before you edit.\r\nresources: [../base]\r\nimages:\r\n  -   name: lab/ready\r\n      newTag: '${tag}'   # set by CI\r\n`

export const OVERLAYS = {
  'base/kustomization.yaml': 'resources: [web.yaml]\n',
  'base/web.yaml': deployment('web', 'lab/ready:v0'),
  'app/kustomization.yaml': overlay('v1'),
}

export const CHART = {
  'chart/Chart.yaml': { apiVersion: 'v2', name: 'web', version: '1.0.0' },
  'chart/values.yaml': 'image:\n  repository: lab/ready\n  tag: v0\n',
  'chart/templates/web.yaml': deployment('web', '{{ .Values.image.repository }}:{{ .Values.image.tag }}'),
}

/** The scene's repository on a GitHub that checks the token, as seen from the workflow of another repository. */
export async function configRepository(scene, files) {
  const { repo } = scene
  await repo.commit(files)
  const github = await scene.github('acme/shop')
  github.readers.set(repo.fullName, TOKEN)
  github.permissions = ['contents: write', 'pull-requests: write', 'checks: read']
  const url = `${github.url}/${repo.fullName}.git`
  const start = (inputs) =>
    scene.start(
      { targets: scene.name, 'write-back': 'commit', 'source-token': TOKEN, ...inputs },
      { env: github.env('push', 'a'.repeat(40)) },
    )
  return {
    github,
    url,
    start,
    run: (inputs) => start(inputs).result,
    tip: () => repo.git('rev-parse', 'main'),
    message: () => repo.git('log', '-1', '--format=%B', 'main'),
    filesOf: async (commit) => (await repo.git('diff', '--name-only', `${commit}^`, commit)).split('\n'),

    async read(file) {
      await repo.git('reset', '--quiet', '--hard')
      return readFileSync(join(repo.folder, file), 'utf8')
    },

    /** A push leaves the working tree behind, and a commit of that would undo it. */
    async commit(changed) {
      await repo.git('reset', '--quiet', '--hard')
      return repo.commit(changed)
    },

    async deployApp(spec = {}, name = scene.name) {
      const source = { repoURL: url, path: 'app', targetRevision: 'main', ...spec.source }
      await scene.apply(
        application(name, url, scene.name, { ...spec, source: spec.sources ? undefined : source }),
      )
      expectResult(await scene.sync({ targets: name }), 'succeeded')
    },

    async merge(pull, how) {
      await repo.git('reset', '--quiet', '--hard')
      await repo.git('merge', '--quiet', how, pull.head.ref)
      if (how === '--squash') await repo.git('commit', '--quiet', '--no-edit')
      const commit = await repo.git('rev-parse', 'main')
      Object.assign(pull, { state: 'closed', merged_at: new Date().toISOString(), merge_commit_sha: commit })
      return commit
    },
  }
}
