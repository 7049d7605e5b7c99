import { describe, expect, test } from '@jest/globals'
import { stringify } from 'yaml'
import { configMap, deployment } from '../../lab/fixtures.js'
import { writeFiles } from '../../lab/repository.js'
import { Files } from '../../src/edit/files.js'
import { givenEdit } from '../../src/edit/given-place.js'
import { valuesOfRelease } from '../../src/edit/helm-release.js'
import { valuesEdits } from '../../src/edit/helm-values.js'
import { folderEdits } from '../../src/edit/kustomize.js'
import { parseImage } from '../../src/model/images.js'
import { parsePlace, spellPlace } from '../../src/model/places.js'
import { scratch } from '../support/git.js'

const DIGEST = 'sha256:abc123'
const NEW = 'ghcr.io/acme/shop:2'

function checkout(contents) {
  const folder = scratch.folder()
  writeFiles(folder, contents)
  return new Files(folder)
}
const sharingOf = (file) => (/shared/.test(file) ? 'others' : /both/.test(file) ? 'other targets' : 'nobody')
const spelt = (edits) => edits.map(({ place, value }) => `${spellPlace(place)} = ${value}`)

describe('Kustomize', () => {
  const ways = (contents, image, running = ['shop:1']) =>
    folderEdits(checkout(contents), '.', { wanted: parseImage(image), running, sharingOf }, () => true).map(
      (way) => spelt(way).map((it) => it.replace('kustomization.yaml:images', '')),
    )
  const edits = (images, image, running) => ways({ 'kustomization.yaml': { images } }, image, running)[0]

  test('a version that is to stay keeps the entry from going by the name', () => {
    const running = ['shop:web-1', 'shop:mailer-1']
    expect(edits([], 'shop:web-1=shop:web-2', running)[0]).toBe('[name=shop:web-1].newTag = web-2')
    const entries = ['web', 'mailer'].map((it) => ({ name: `shop:${it}-0`, newTag: `${it}-1` }))
    expect(edits(entries, 'shop:web-1=shop:web-2', running)).toEqual([
      '[name=shop:web-0].newTag = web-2',
      '[name=shop:web-0].digest = undefined',
    ])
  })

  test('its own patch comes first, and a base is never edited', () => {
    const contents = {
      'kustomization.yaml': { resources: ['base'], patches: [{ path: 'patch.yaml' }] },
      'patch.yaml': deployment('web', 'shop:1'),
      'base/kustomization.yaml': { resources: ['web.yaml'] },
      'base/web.yaml': deployment('web', 'shop:1'),
    }
    const inPatch = 'patch.yaml:spec.template.spec.containers[name=api].image = shop:2'
    expect(ways(contents, 'shop:2')).toEqual([
      [inPatch],
      [inPatch, '[name=shop].newTag = 2', '[name=shop].digest = undefined'],
    ])
  })

  test.each([
    ['no entry', [], 'shop:2', ['[name=shop].newTag = 2', '[name=shop].digest = undefined']],
    [
      'a placeholder',
      [{ name: 'app', newName: 'ghcr.io/acme/shop' }],
      NEW,
      ['[name=app].newTag = 2', '[name=app].digest = undefined'],
    ],
    [
      'a digest',
      [{ name: 'shop', newTag: '1' }],
      `shop@${DIGEST}`,
      ['[name=shop].newTag = undefined', `[name=shop].digest = ${DIGEST}`],
    ],
    [
      'a digest in the tag',
      [{ name: 'shop', newTag: '1@sha256:a' }],
      `shop@${DIGEST}`,
      [`[name=shop].newTag = 1@${DIGEST}`],
    ],
    [
      'a new name',
      [{ name: 'shop' }],
      'shop=store:2',
      ['[name=shop].newName = store', '[name=shop].newTag = 2', '[name=shop].digest = undefined'],
    ],
  ])('%s', (_, images, image, expected) => expect(edits(images, image)).toEqual(expected))
})

test('plain manifests: each container of that image, and nothing else', () => {
  const files = checkout({
    'app/all.yaml': [
      deployment('web', 'ghcr.io/acme/shop:1', {
        env: { IMAGE: 'ghcr.io/acme/shop:1' },
        pod: { initContainers: [{ name: 'migrate', image: 'ghcr.io/acme/shop' }] },
      }),
      deployment('other', 'ghcr.io/acme/shop-admin:1'),
    ],
    'app/template.yaml': '{{ if',
  })
  const image = { wanted: parseImage(NEW), running: ['ghcr.io/acme/shop:1', 'ghcr.io/acme/shop'], sharingOf }
  expect(spelt(folderEdits(files, 'app', image, () => true)[0])).toEqual([
    `app/all.yaml:Deployment/web:spec.template.spec.containers[name=api].image = ${NEW}`,
    `app/all.yaml:Deployment/web:spec.template.spec.initContainers[name=migrate].image = ${NEW}`,
  ])
})

describe('Helm values', () => {
  /** Layers are named for their role, and values files for who reads them. */
  function edits(contents, image = NEW) {
    const files = checkout(contents)
    const layers = Object.keys(contents).map((file) => {
      const [role, data] = [file.replace(/\d/, ''), files.documents(file)[0]?.data]
      return !['chart', 'override'].includes(role)
        ? {
            role: role === 'base' ? role : 'file',
            sharing: sharingOf(file),
            data,
            files,
            place: { file, path: [] },
          }
        : { role, data, name: 'its helm.values', remedy: 'Remove it.' }
    })
    return spelt(valuesEdits(layers, parseImage(image), ['ghcr.io/acme/shop:1']).map(({ edit }) => edit))
  }
  const split = { repository: 'ghcr.io/acme/shop', tag: '1' }
  const redis = { repository: 'redis', tag: '1' }

  test.each([
    ['a whole image', { own: { web: { image: 'ghcr.io/acme/shop:1' } } }, [`own:web.image = ${NEW}`]],
    ['a repository and a tag', { own: { image: split, redis: { image: redis } } }, ['own:image.tag = 2']],
    [
      'a registry apart',
      { own: { image: { registry: 'ghcr.io', repository: 'acme/shop', tag: '1' } } },
      ['own:image.tag = 2'],
    ],
    [
      'an image and its imageTag',
      { own: { image: 'ghcr.io/acme/shop', imageTag: '1' } },
      ['own:imageTag = 2'],
    ],
    [
      'a list',
      { own: { jobs: [{ name: 'a', image: 'ghcr.io/acme/shop:1' }] } },
      [`own:jobs[name=a].image = ${NEW}`],
    ],
    [
      'the last file, wherever the value stands',
      { own1: { image: split }, own2: { image: { tag: '1' } }, own3: { x: 1 } },
      ['own3:image.tag = 2'],
    ],
    [
      'the last that no other reads',
      { shared1: { image: split }, own: '', both: '', shared2: '' },
      ['own:image.tag = 2'],
    ],
    ['or else that only targets read', { both: { image: split }, shared: '' }, ['both:image.tag = 2']],
    ['none that a later one outranks', { own: '', shared: { image: split } }, ['shared:image.tag = 2']],
    ['never a base', { base: { image: split }, own: { x: 1 } }, ['own:image.tag = 2']],
    [
      "a tag left to the chart's version",
      { chart: { image: { ...split, tag: '' } }, own: '' },
      ['own:image.tag = 2'],
    ],
    [
      'a name that only a template has',
      { own: { shop: { version: '1' }, redis: { image: redis } } },
      ['own:shop.version = 2'],
    ],
    ['nothing to go by', { own: { x: 1 } }, ['own:image.tag = 2']],
    [
      'an empty tag that follows another',
      { own: { image: split, job: { image: { ...split, tag: '' } } } },
      ['own:image.tag = 2'],
    ],
    [
      'an alias',
      { own: 'a: {image: &i {repository: ghcr.io/acme/shop, tag: "1"}}\nb: {image: *i}' },
      ['own:a.image.tag = 2'],
    ],
    [
      'an old digest',
      { own: { image: { ...split, digest: DIGEST } } },
      ['own:image.tag = 2', 'own:image.digest = '],
    ],
  ])('%s', (_, contents, expected) => expect(edits(contents)).toEqual(expected))

  test('a digest goes to its own key, or behind the tag', () => {
    expect(edits({ own: { image: { ...split, digest: '' } } }, `${NEW}@${DIGEST}`)).toEqual([
      'own:image.tag = 2',
      `own:image.digest = ${DIGEST}`,
    ])
    expect(edits({ own: { image: split } }, `${NEW}@${DIGEST}`)).toEqual([`own:image.tag = 2@${DIGEST}`])
    for (const image of [split, {}])
      expect(
        edits({ own: { image: { ...image, tag: '1@sha256:a' } } }, `ghcr.io/acme/shop@${DIGEST}`),
      ).toEqual([`own:image.tag = 1@${DIGEST}`])
  })

  test.each([
    [
      { own: { stable: { image: split }, canary: { image: split } } },
      '"write-to": own:stable.image.tag, own:canary.image.tag',
    ],
    [
      { own: { image: split }, override: { image: { tag: '1' } } },
      'its helm.values sets image.tag, which would outrank a commit',
    ],
    [{ base: { image: split } }, 'set "write-to: base:image.tag"'],
    [
      { own1: { jobs: [{ name: 'a', image: split }] }, own2: '' },
      'set "write-to: own1:jobs[name=a].image.tag"',
    ],
    [{ chart: { image: split } }, 'no values file in Git'],
  ])('%j is refused', (contents, message) => expect(() => edits(contents)).toThrow(message))
})

describe('a HelmRelease', () => {
  const release = (spec, name = 'shop') => ({
    apiVersion: 'v2',
    kind: 'HelmRelease',
    metadata: { name },
    spec,
  })
  const image = { repository: 'ghcr.io/acme/shop', tag: '1' }
  const BASE = {
    'base/kustomization.yaml': { resources: ['r.yaml'] },
    'base/r.yaml': release({ values: { image } }),
  }
  function edits(contents, live = release({}), neighbours = []) {
    const layers = valuesOfRelease(checkout({ ...BASE, ...contents }), 'prod', {
      release: live,
      neighbours,
      sharingOf,
    })
    return spelt(valuesEdits(layers, parseImage(NEW), ['ghcr.io/acme/shop:1']).map(({ edit }) => edit))
  }

  test('among other documents', () => {
    const all = [release({ values: { image } }), release({ values: { image } }, 'other')]
    expect(edits({ 'prod/all.yaml': all })).toEqual([
      'prod/all.yaml:HelmRelease/shop:spec.values.image.tag = 2',
    ])
  })

  test("in the overlay's patch, and not in a file that is not built", () => {
    const kustomization = { resources: ['../base'], patches: [{ path: 'patch.yaml' }] }
    const files = {
      'prod/kustomization.yaml': kustomization,
      'prod/patch.yaml': release({}),
      'prod/unused.yaml': release({ values: { image } }),
    }
    expect(edits(files)).toEqual(['prod/patch.yaml:spec.values.image.tag = 2'])
  })

  test('in an inline patch', () => {
    const patch = 'kind: HelmRelease\nmetadata: {name: shop}\nspec: {values: {image: {tag: "1"}}}\n'
    expect(edits({ 'prod/kustomization.yaml': { resources: ['../base'], patches: [{ patch }] } })).toEqual([
      'prod/kustomization.yaml:patches[0].patch.spec.values.image.tag = 2',
    ])
  })

  test('in the file that its ConfigMap is generated from', () => {
    const kustomization = {
      resources: ['r.yaml'],
      configMapGenerator: [{ name: 'v', files: ['values.yaml=mine.yaml'] }],
    }
    const files = {
      'prod/kustomization.yaml': kustomization,
      'prod/r.yaml': release({}),
      'prod/mine.yaml': { image },
    }
    expect(edits(files, release({ valuesFrom: [{ kind: 'ConfigMap', name: 'v-8hk2m5t6c7' }] }))).toEqual([
      'prod/mine.yaml:image.tag = 2',
    ])
  })

  test('but inline, if another release takes that ConfigMap too', () => {
    const valuesFrom = [{ kind: 'ConfigMap', name: 'v' }]
    const files = {
      'prod/r.yaml': release({}),
      'prod/v.yaml': configMap('v', { 'values.yaml': stringify({ image }) }),
    }
    expect(edits(files, release({ valuesFrom }))).toEqual(['prod/v.yaml:data["values.yaml"].image.tag = 2'])
    expect(edits(files, release({ valuesFrom }), [release({ valuesFrom }, 'mail')])).toEqual([
      'prod/r.yaml:spec.values.image.tag = 2',
    ])
  })

  test('in a new patch of the overlay that has it, where the folder holds several', () => {
    const files = {
      'prod/a/kustomization.yaml': {},
      'prod/b/kustomization.yaml': { resources: ['../../base'] },
    }
    expect(edits(files).at(-1)).toBe('prod/b/shop-image.yaml:spec.values.image.tag = 2')
  })

  test('in a new patch, if only a base has it', () => {
    expect(
      edits({ 'prod/kustomization.yaml': { resources: ['../base'] } }, release({}, 'prod-shop')),
    ).toEqual([
      'prod/shop-image.yaml:apiVersion = v2',
      'prod/shop-image.yaml:kind = HelmRelease',
      'prod/shop-image.yaml:metadata.name = shop',
      'prod/kustomization.yaml:patches[path=shop-image.yaml].target.kind = HelmRelease',
      'prod/kustomization.yaml:patches[path=shop-image.yaml].target.name = shop',
      'prod/shop-image.yaml:spec.values.image.tag = 2',
    ])
  })
})

describe('"write-to"', () => {
  const images = [NEW, 'ghcr.io/acme/worker:7'].map(parseImage)
  const value = (text, path, wanted = images) => givenEdit(text, parsePlace(`f:${path}`), wanted, []).value

  test.each([
    ['a: ghcr.io/acme/worker:1', 'a', 'ghcr.io/acme/worker:7'],
    ['a: {repository: acme/worker, tag: x}', 'a.tag', '7'],
    ['shop: {v: x}', 'shop.v', '2'],
  ])('%s at %s takes %s', (text, path, expected) => expect(value(text, path)).toBe(expected))

  test('one image goes anywhere, and several need a clue', () => {
    expect(value('', 'a.tag', [images[0]])).toBe('2')
    expect(value('', 'a.image', [images[0]])).toBe(NEW)
    expect(() => value('', 'a.tag')).toThrow('nothing at f:a.tag shows which of the images goes there')
  })
})
