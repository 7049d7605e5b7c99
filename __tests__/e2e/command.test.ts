import { expect } from '@jest/globals'
import { execFile } from 'node:child_process'
import { cpSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { globSync } from 'tinyglobby'
import { deployment } from '../../lab/fixtures.js'
import { Repository } from '../../lab/repository.js'
import { ROOT } from '../../lab/runner.js'
import { SNIPPET_WORKFLOWS } from '../support/manual.js'
import { tool } from './support/charts.js'
import { lab, scenario, slow } from './support/scenario.js'

const run = (file, args, cwd) =>
  promisify(execFile)(file, args, { cwd, env: { ...process.env, KUBECONFIG: lab.kubeconfig } }).catch(
    (error) => error,
  )

const SOURCES = {
  'npm pack': async (scene) =>
    join(
      scene.workspace,
      (await run('npm', ['pack', '--silent', '--pack-destination', scene.workspace], ROOT)).stdout.trim(),
    ),
  'a git URL': async (scene) => {
    const copy = new Repository(lab, `${scene.name}-product`)
    for (const name of ['package.json', 'package-lock.json', 'dist'])
      cpSync(join(ROOT, name), join(copy.folder, name), { recursive: true })
    await copy.commit({})
    return `git+${copy.url}`
  },
}

for (const [title, source] of Object.entries(SOURCES)) {
  const define = title === 'npm pack' ? scenario : slow
  define(`installed from ${title}, the command syncs an app`, async (scene) => {
    scene.write({ 'package.json': '{}' })
    expect(
      await run('npm', ['install', '--offline', await source(scene)], scene.workspace),
    ).not.toHaveProperty('code')
    const command = (...args) =>
      run(join(scene.workspace, 'node_modules/.bin/gitops-sync'), args, scene.workspace)
    const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'))
    expect((await command('--version')).stdout).toBe(`gitops-sync ${version}\n`)
    expect((await command('sync', '--help')).stdout).toContain('--revision-match <value>')

    const revision = await scene.push(deployment('web', 'lab/ready:v1'))
    await scene.createApp()
    const synced = await command('sync', '--prune', scene.name, '--revision', revision)
    expect([synced.code, synced.stdout]).toEqual([
      undefined,
      expect.stringMatching(/^RESOURCE +ACTION +HEALTH.*\nDeployment \S+\/web +created +healthy/),
    ])
    await scene.push(deployment('web', 'lab/crash:v2'))
    const failed = await command('sync', scene.name, '--grace=1s', '--json')
    expect([failed.code, JSON.parse(failed.stdout).result]).toEqual([1, 'failed'])
    scene.write({ 'web.yaml': deployment('piped', 'lab/ready:v1') })
    const pipeline = `cat web.yaml | node_modules/.bin/gitops-sync diff -f - --release shop -n ${scene.name}`
    expect((await run('sh', ['-c', pipeline], scene.workspace)).stdout).toContain('would change 1 object')
    const invalid = await command('sync', scene.name, '--timeout', 'soon')
    expect([invalid.code, invalid.stdout, invalid.stderr]).toEqual([
      1,
      '',
      expect.stringMatching(/^Error: --timeout must be .*"soon"\.\n$/),
    ])
    const misspelt = await command('sync', scene.name, '--revison', revision)
    expect([misspelt.code, misspelt.stdout, misspelt.stderr]).toEqual([
      1,
      '',
      'Error: There is no flag --revison. Did you mean --revision or --reason? See gitops-sync sync --help.\n',
    ])
  })
}

scenario("the manual's workflows and the project's own pass actionlint", async (scene) => {
  scene.write(Object.fromEntries(SNIPPET_WORKFLOWS.map((text, index) => [`${index}.yml`, text])))
  const files = [
    ...globSync(['examples/*.yml', '.github/workflows/*.yml'], { cwd: ROOT }),
    ...globSync('*.yml', { cwd: scene.workspace, absolute: true }),
  ]
  expect(files.length).toBeGreaterThan(8)
  expect((await tool('actionlint', ['-shellcheck=', '-pyflakes=', ...files], ROOT)).stdout).toBe('')
})
