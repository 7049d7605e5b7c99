import { afterAll, describe, expect } from '@jest/globals'
import { writeFileSync } from 'node:fs'
import { join, relative } from 'node:path'
import { difference, intersection } from 'es-toolkit/array'
import fc from 'fast-check'
import { list } from 'tar'
import { configMap, deployment, gitRepository, kustomization } from '../../lab/fixtures.js'
import { systemClock } from '../../src/base/clock.js'
import { lifetime } from '../../src/base/lifetime.js'
import { Scratch } from '../../src/base/scratch.js'
import { Secrets } from '../../src/base/secrets.js'
import { sourceOfKustomization } from '../../src/drivers/flux/source.js'
import { Git } from '../../src/clients/git/git.js'
import { BrokenSource, Unrenderable } from '../../src/render/errors.js'
import { Renderer } from '../../src/render/renderer.js'
import { ignoredByFlux } from '../../src/render/source-ignore.js'
import { RenderTools } from '../../src/render/tools.js'
import { chartFiles, publishChart, tool } from './support/charts.js'
import { stageSubmodule } from './support/proposals.js'
import { lab, scenario } from './support/scenario.js'

// What the renderers refuse, and what needs no controller. The tests of diff hold their output against the controllers'.

/** The renderers load on demand in Jest's own process, which it refuses once a concurrent test has ended. */
const inTurn = (title, body) => scenario(title, body, { alone: true })

const life = lifetime()
afterAll(() => life.abort())

function rendererWith(PATH = `${lab.bin}:${process.env.PATH}`) {
  const [env, secrets, { signal }] = [{ PATH: process.env.PATH }, new Secrets(), life]
  const scratch = new Scratch(env, signal)
  const git = new Git([], { env, scratch, clock: systemClock, signal }, secrets)
  return new Renderer(new RenderTools(git, scratch, { PATH }, signal), secrets)
}

const asApplication = (scene, part = {}, renderer = rendererWith()) =>
  renderer.render({
    kind: 'Application',
    name: 'shop',
    project: 'default',
    namespace: 'prod',
    parts: [{ repoURL: scene.repo.url, path: 'app', ...part }],
  })

async function asKustomization(scene, spec = {}) {
  const lookup = async () => gitRepository('repo', 'prod', scene.repo.url)
  return rendererWith().render(await sourceOfKustomization(kustomization('shop', 'prod', spec), lookup))
}

const namesOf = (objects) => objects.map(({ metadata }) => metadata.name)

describe('rendering', () => {
  inTurn('a plain folder is read by Argo CD’s rules', async (scene) => {
    await scene.repo.commit({
      'app/a.yaml': configMap('a'),
      'app/values.yaml': { replicas: 2 },
      'app/skipped.yaml': '# +argocd:skip-file-rendering\napiVersion: kind: metadata: {{',
      'app/deep/b.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [configMap('b')] }),
      'app/deep/local/c.yaml': configMap('c'),
    })
    expect(namesOf(await asApplication(scene))).toEqual(['a'])
    const directory = { recurse: true, include: '{*.yaml,*.json}', exclude: '*/local/*' }
    expect(namesOf(await asApplication(scene, { directory }))).toEqual(['a', 'b'])
  })

  inTurn('one Application’s settings do not reach the next render of that folder', async (scene) => {
    await scene.repo.commit({
      'app/kustomization.yaml': { resources: ['web.yaml'] },
      'app/web.yaml': deployment('web', 'lab/ready:1'),
      'app/.argocd-source-shop.yaml': { kustomize: { nameSuffix: '-b' } },
    })
    const renderer = rendererWith()
    const both = await Promise.all([
      asApplication(scene, { kustomize: { namePrefix: 'a-' } }, renderer),
      asApplication(scene, {}, renderer),
    ])
    expect(both.map(namesOf)).toEqual([['a-web-b'], ['web-b']])
  })

  inTurn('a chart’s dependencies are fetched, from a repository or a folder', async (scene) => {
    const repository = await publishChart(scene, '1.0.0', 'lab/ready:1')
    const dependencies = [
      { name: 'web', version: '1.0.0', repository },
      { name: 'extra', version: '0.1.0', repository: 'file://../extra' },
    ]
    await scene.repo.commit({
      'app/Chart.yaml': { apiVersion: 'v2', name: 'umbrella', version: '1.0.0', dependencies },
      'extra/Chart.yaml': { apiVersion: 'v2', name: 'extra', version: '0.1.0' },
      'extra/templates/a.yaml': configMap('{{ .Release.Name }}-{{ .Release.Namespace }}'),
    })
    expect(namesOf(await asApplication(scene)).sort()).toEqual(['shop-prod', 'web'])
  })

  inTurn('no file outside the repository is read, and no URL but a base’s', async (scene) => {
    const outside = join(scene.workspace, 'private.txt')
    writeFileSync(outside, 'of the runner')
    const climbing = `${'../'.repeat(30)}${relative('/', outside)}`
    const generator = {
      apiVersion: 'builtin',
      kind: 'ConfigMapGenerator',
      metadata: { name: 'a' },
      files: [outside],
    }
    const cases = [
      [{ configMapGenerator: [{ name: 'a', files: [`key=${outside}`] }] }, /outside the repository/],
      [{ configMapGenerator: [{ name: 'a', FILES: [climbing] }] }, /outside the repository/],
      [{ generators: [JSON.stringify(generator)] }, /outside the repository/],
      [{ configMapGenerator: [{ name: 'a', files: [`${lab.files.url}/a`] }] }, /from a URL/],
      [{ helmCharts: [{ name: 'web' }] }, /helmCharts/],
    ]
    for (const [content, message] of cases) {
      await scene.repo.commit({ 'app/below/kustomization.yaml': content })
      await expect(asKustomization(scene)).rejects.toThrow(message)
    }
    await scene.repo.commit(chartFiles('chart', '1.0.0', 'lab/ready:1'))
    await expect(asApplication(scene, { path: 'chart', helm: { valueFiles: [climbing] } })).rejects.toThrow(
      /outside the repository/,
    )
  })

  inTurn('helmCharts get no file from outside, no flag and no plugin', async (scene) => {
    const renderer = rendererWith()
    const cases = [
      [{ helmCharts: [{ name: 'web', valuesFile: '../../private.yaml' }] }, /outside the repository/],
      [{ helmCharts: [{ name: 'web', releaseName: '--debug' }] }, /"releaseName" for its charts/],
      [{ helmCharts: [{ name: 'web' }], helmGlobals: { configHome: 'home' } }, /"configHome" for its charts/],
    ]
    for (const [content, message] of cases) {
      const targetRevision = await scene.repo.commit({ 'app/kustomization.yaml': content })
      const parts = [{ repoURL: scene.repo.url, path: 'app', targetRevision }]
      const source = { kind: 'Application', name: 'shop', parts, buildOptions: '--enable-helm' }
      await expect(renderer.render(source)).rejects.toThrow(message)
    }
  })

  inTurn('a submodule that cannot be fetched stops only what needs it', async (scene) => {
    await scene.repo.commit({
      'app/a.yaml': configMap('a'),
      'over/kustomization.yaml': { resources: ['../base'] },
    })
    await stageSubmodule(scene, 'module', { 'a.yaml': '' }, '../gone.git')
    await scene.repo.commit({})
    expect(namesOf(await asApplication(scene))).toEqual(['a'])
    await expect(asApplication(scene, { path: 'over' })).rejects.toMatchObject({
      result: 'unknown',
      message: expect.stringContaining('it needs the submodule base'),
    })
  })

  inTurn('ignore patterns leave out the files that Flux’s own packer does', async (scene) => {
    const files = ['a.md', 'b.yaml', 'x/a.md', 'x/b.yaml', 'x/y/a.md', 'x/y/b.yaml', 'y/b.yaml']
    scene.write(Object.fromEntries(files.map((file) => [`files/${file}`, ''])))
    const pattern = fc
      .tuple(
        fc.constantFrom('', '!'),
        fc.constantFrom(...'/* *.md x /x/ y/ /y x/y x/* x/** **/y b.* x/**/a.md /b.yaml'.split(' ')),
      )
      .map((parts) => parts.join(''))
    for (const patterns of fc.sample(fc.array(pattern, { minLength: 1, maxLength: 4 }), {
      seed: 1,
      numRuns: Number(process.env.RUNS ?? 15),
    })) {
      const flags = ['--path=files', '--output=packed.tgz', `--ignore-paths=${patterns.join()}`]
      await tool('flux', ['build', 'artifact', ...flags], scene.workspace)
      const packed = []
      list({
        file: join(scene.workspace, 'packed.tgz'),
        sync: true,
        onReadEntry: ({ path }) => packed.push(path),
      })
      const gone = ignoredByFlux(patterns.join('\n')).among(files, join(scene.workspace, 'files'))
      expect([patterns, difference(files, gone)]).toEqual([patterns, intersection(files, packed)])
    }
  })

  inTurn('a broken source, a plugin and a missing program each say so', async (scene) => {
    await scene.repo.commit({
      'app/kustomization.yaml': { resources: ['gone.yaml'] },
      ...chartFiles('chart', '1.0.0', 'a'),
    })
    const broken = await asApplication(scene).catch((error) => error)
    expect(broken).toBeInstanceOf(BrokenSource)
    expect(broken.message).toMatch(/^kustomize could not build app: .*app\/gone\.yaml.*no such file/)
    await expect(asApplication(scene, { plugin: {} })).rejects.toBeInstanceOf(Unrenderable)
    await expect(asApplication(scene, { path: 'chart' }, rendererWith(scene.workspace))).rejects.toThrow(
      /helm must be on PATH\. Install it: https/,
    )
  })

  inTurn('a SOPS Secret keeps its ciphertext, which shows whether a key changes', async (scene) => {
    const data = { password: 'ENC[AES256_GCM,data:abc]' }
    const secret = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'db' },
      data,
      sops: { mac: 'ENC[x]' },
    }
    await scene.repo.commit({ 'app/secret.yaml': secret, 'app/.sops.yaml': { creation_rules: [] } })
    expect(await asKustomization(scene)).toEqual([{ ...secret, metadata: expect.anything() }])
  })
})
