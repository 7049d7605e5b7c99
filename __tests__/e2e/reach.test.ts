import { describe, expect, test } from '@jest/globals'
import { stringify } from 'yaml'
import { deployment, fluxObject } from '../../lab/fixtures.js'
import { installTools } from '../../lab/tools.js'
import { configOnHost } from '../support/deploys.js'

// Where a deploy by commit writes, and what it refuses, as the real helm, kustomize and flux render it. No controller runs.

const PATH = `${installTools()}:${process.env.PATH}`
const imageOf = (name) => `{{ .Values.${name}.repository }}:{{ .Values.${name}.tag | default .Values.tag }}`
const CHART = {
  'chart/Chart.yaml': { apiVersion: 'v2', name: 'shop', version: '1.0.0' },
  'chart/values.yaml': { tag: '1', image: { repository: 'shop', tag: '1' }, mail: { repository: 'mail' } },
  'chart/templates/all.yaml': ['image', 'mail']
    .map((it) => stringify(deployment(it, imageOf(it)), { lineWidth: 0 }))
    .join('---\n'),
}
const BASE = {
  'base/kustomization.yaml': { resources: ['web.yaml'] },
  'base/web.yaml': deployment('web', 'shop:1'),
}
const release = (spec) =>
  fluxObject('HelmRelease', 'shop', undefined, {
    chart: { spec: { chart: 'chart', sourceRef: { kind: 'GitRepository', name: 'repo' } } },
    ...spec,
  })

async function setUp(files) {
  const config = await configOnHost(PATH)
  const helm = (name, ...valueFiles) =>
    config.app(name, { path: 'chart', helm: { valueFiles, ignoreMissingValueFiles: true } })
  const start = await config.commit(typeof files === 'function' ? files({ ...config, helm }) : files)
  return {
    ...config,
    helm,
    /** The first object is the target, and the step sees them all. */
    async deploy([target, ...seen], inputs = {}) {
      const outcome = await config.run([target], { images: 'shop:2', ...inputs }, { seen })
      return { ...outcome, files: await config.changedSince(start) }
    },
  }
}

const refused = (words) => ({ refusal: expect.stringMatching(words), files: [] })

;(process.env.SHARE === 'alone' ? describe.skip : describe)('a deploy by commit', () => {
  test.each([
    ['is there', { 'chart/dev.yaml': 'size: 1\n' }],
    ['may be missing', {}],
  ])('goes to the last values file that %s, though production is out of sight', async (_, own) => {
    const { deploy, helm, read } = await setUp({ ...CHART, 'chart/all.yaml': 'image: {tag: "1"}\n', ...own })
    expect((await deploy([helm('dev', 'all.yaml', 'dev.yaml')])).files).toEqual(['chart/dev.yaml'])
    expect(await read('chart/dev.yaml')).toMatch(/image:\n {2}tag: "2"$/)
  })

  test("goes to the chart's own values only while production sets its own tag", async () => {
    const { deploy, helm } = await setUp({
      ...CHART,
      'chart/plain.yaml': 'size: 1\n',
      'chart/pinned.yaml': 'image: {tag: "1"}\n',
    })
    expect(await deploy([helm('dev'), helm('prod', 'plain.yaml')])).toMatchObject(
      refused(/argocd\/prod: shop:1 -> shop:2.*"write-to"/),
    )
    expect((await deploy([helm('dev'), helm('prod', 'pinned.yaml')])).files).toEqual(['chart/values.yaml'])
  })

  test('takes a values file that nobody in sight uses for a reader of the chart', async () => {
    const { deploy, helm } = await setUp({
      ...CHART,
      'chart/prod.yaml': 'mail: { tag: "3" }\n',
      'chart/notes.yaml': 'a: b\n',
    })
    expect(await deploy([helm('dev')])).toMatchObject(
      refused(/pushed\. The chart with chart\/prod.yaml: shop:1 -> shop:2/),
    )
  })

  test('finds production in a chart of Applications, and in an overlay of them', async () => {
    const { deploy, helm } = await setUp(({ helm }) => ({
      ...CHART,
      'apps/Chart.yaml': CHART['chart/Chart.yaml'],
      'apps/values.yaml': { names: ['dev', 'eu'] },
      'apps/templates/apps.yaml': `{{ range .Values.names }}\n---\n${stringify(helm('{{ . }}'))}{{ end }}`,
      'argo/app.yaml': helm('dev'),
      'argo/kustomization.yaml': { resources: ['app.yaml'], nameSuffix: '-us' },
    }))
    expect(await deploy([helm('dev')])).toMatchObject(
      refused(/pushed\. Application argocd\/dev-us \(.*\), Application argocd\/eu \(.*\): shop:1/),
    )
  })

  test('moves two images that an alias ties only if both are asked for', async () => {
    const { deploy, helm } = await setUp({
      ...CHART,
      'chart/dev.yaml': 'image: {tag: &v "1"}\nmail: {tag: *v}\n',
    })
    const dev = [helm('dev', 'dev.yaml')]
    expect(await deploy(dev)).toMatchObject(refused(/argocd\/dev: mail:1 -> mail:2/))
    expect(await deploy(dev, { images: 'shop:2 mail:3' })).toMatchObject(refused(/two versions at once/))
    expect((await deploy(dev, { images: 'shop:2 mail:2' })).files).toEqual(['chart/dev.yaml'])
  })

  test('names all that moves with write-to, and so does its rollback', async () => {
    const { deploy, helm, message } = await setUp({
      ...CHART,
      'chart/all.yaml': 'tag: "1"\nimage: {tag: ""}\n',
    })
    const both = [helm('dev', 'all.yaml'), helm('prod', 'all.yaml')]
    const { warnings } = await deploy(both, { 'write-to': 'chart/all.yaml:tag' })
    for (const text of [warnings, await message()])
      expect(text).toMatch(/argocd\/dev: mail:1 -> mail:2.*argocd\/prod: shop:1 -> shop:2, mail:1 -> mail:2/s)
    const back = await deploy(both, { images: '', operation: 'rollback' })
    expect(back).toMatchObject({
      files: [],
      warnings: expect.stringContaining('argocd/prod: shop:2 -> shop:1'),
    })
  })

  test('replaces a digest behind a tag', async () => {
    const { deploy, helm, read } = await setUp({
      ...CHART,
      'chart/dev.yaml': 'image: {tag: 1.0@sha256:aa}\n',
    })
    await deploy([helm('dev', 'dev.yaml')], { images: 'shop@sha256:bb' })
    expect(await read('chart/dev.yaml')).toBe('image: {tag: 1.0@sha256:bb}')
  })

  test("edits an overlay's own patch, and is refused for an overlay that another builds on", async () => {
    const { deploy, app } = await setUp({
      ...BASE,
      'dev/kustomization.yaml': { resources: ['../base'], patches: [{ path: 'web.yaml' }] },
      'dev/web.yaml': deployment('web', 'shop:1.1'),
      'staging/kustomization.yaml': { resources: ['../base'] },
      'prod/kustomization.yaml': { resources: ['../staging'] },
    })
    expect(await deploy([app('staging', { path: 'staging' })])).toMatchObject(
      refused(/The kustomization in prod: shop:1 -> shop:2/),
    )
    expect((await deploy([app('dev', { path: 'dev' })])).files).toEqual(['dev/web.yaml'])
  })

  test('moves one of two tags in a base, twice', async () => {
    const { deploy, app, read } = await setUp({
      ...BASE,
      'base/web.yaml': [deployment('web', 'shop:web-1'), deployment('mailer', 'shop:mailer-1')],
      'dev/kustomization.yaml': 'resources: [../base]\n',
    })
    for (const images of ['shop:web-1=shop:web-2', 'shop:web-2=shop:web-3'])
      await deploy([app('dev', { path: 'dev' })], { images })
    expect(await read('dev/kustomization.yaml')).toBe(
      'resources: [../base]\nimages:\n  - name: shop:web-1\n    newTag: web-3',
    )
  })

  test.each([
    [
      'a tag',
      { 'dev/kustomization.yaml': { resources: ['../base'], images: [{ name: 'shop', newTag: 'v${TAG}' }] } },
    ],
    ['a manifest', { 'dev/web.yaml': deployment('web', 'shop:${TAG:=0}') }],
  ])('keeps a variable of Flux in %s', async (_, files) => {
    const { deploy, flux } = await setUp({ ...BASE, ...files })
    expect(await deploy(flux('dev', './dev', [], { postBuild: { substitute: { TAG: '1' } } }))).toMatchObject(
      refused(/the variable TAG/),
    )
  })

  test("is refused where another cluster's Kustomization builds the same folder", async () => {
    const { deploy, flux } = await setUp(({ flux }) => ({
      ...BASE,
      'clusters/dev/apps.yaml': flux('flux-system', './base', [], { interval: '5m' }),
      'clusters/prod/apps.yaml': flux('flux-system', './base'),
    }))
    expect(await deploy(flux('flux-system', './base', [], { interval: '5m' }))).toMatchObject(
      refused(/declared in clusters\/prod\/apps.yaml\): shop:1/),
    )
  })

  test('writes only what .sourceignore hands on', async () => {
    const { deploy, flux } = await setUp({
      '.sourceignore': '/*\n!/clusters/prod/\n',
      'clusters/prod/web.yaml': deployment('web', 'shop:1'),
      'clusters/dev/web.yaml': deployment('web', 'shop:1'),
    })
    expect((await deploy(flux('prod', './clusters'))).files).toEqual(['clusters/prod/web.yaml'])
  })

  test('commits with a warning for a chart that needs its lookup, if write-to names the place', async () => {
    const { deploy, flux, message } = await setUp({
      ...CHART,
      'chart/templates/check.yaml':
        '{{ if not (lookup "v1" "Secret" "dev" "db") }}{{ fail "no password" }}{{ end }}',
      'envs/dev/release.yaml': release({ values: { image: { tag: '1' } } }),
    })
    const objects = flux('dev', './envs/dev', ['shop'])
    expect(await deploy(objects)).toMatchObject(refused(/no password.*"write-to"/s))
    const { warnings } = await deploy(objects, { 'write-to': 'envs/dev/release.yaml:spec.values.image.tag' })
    expect(warnings).toContain('was not rendered before the push')
    expect(await message()).toMatch(/^Deploy shop:2 to dev\/shop in envs\/dev\n/)
  })
})
