import { describe, expect, test } from '@jest/globals'
import { deployment } from '../../lab/fixtures.js'
import { writeFiles } from '../../lab/repository.js'
import { Files } from '../../src/edit/files.js'
import { givenEdit } from '../../src/edit/given-place.js'
import { valuesOfRelease } from '../../src/edit/helm-release.js'
import { valuesEdits } from '../../src/edit/helm-values.js'
import { filesOf, kustomizeEdits } from '../../src/edit/kustomize.js'
import { manifestEdits } from '../../src/edit/manifests.js'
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
const spelt = (edits) => edits.map(({ place, value }) => `${spellPlace(place)} = ${value}`)

describe('Kustomize', () => {
  const edits = (images, image) =>
    spelt(kustomizeEdits(checkout({ 'k.yaml': { images } }), 'k.yaml', parseImage(image))).map((it) =>
      it.replace('k.yaml:images', ''),
    )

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
    'app/deep/variable.yaml': deployment('v', 'ghcr.io/acme/shop:${TAG}'),
    'app/template.yaml': '{{ if',
  })
  expect(spelt(manifestEdits(files, filesOf(files, 'app'), parseImage(NEW)))).toEqual([
    `app/all.yaml:Deployment/web:spec.template.spec.containers[name=api].image = ${NEW}`,
    `app/all.yaml:Deployment/web:spec.template.spec.initContainers[name=migrate].image = ${NEW}`,
  ])
})

describe('Helm values', () => {
  /** Layers are named for their role. */
  function edits(contents, image = NEW) {
    const files = checkout(contents)
    const layers = Object.keys(contents).map((file) => {
      const [role, data] = [file.replace(/\d/, ''), files.documents(file)[0]?.data]
      return role === 'own' || role === 'base'
        ? { role, data, files, place: { file, path: [] } }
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
      'the last file that sets it',
      { own1: { image: split }, own2: { image: { tag: '1' } }, own3: { x: 1 } },
      ['own2:image.tag = 2'],
    ],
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
    [{ chart: { image: split } }, 'no values file in Git'],
  ])('%j is refused', (contents, message) => expect(() => edits(contents)).toThrow(message))
})

describe('a HelmRelease', () => {
  const release = (spec, name = 'shop') => ({ kind: 'HelmRelease', metadata: { name }, spec })
  const image = { repository: 'ghcr.io/acme/shop', tag: '1' }
  const BASE = {
    'base/kustomization.yaml': { resources: ['r.yaml'] },
    'base/r.yaml': release({ values: { image } }),
  }
  function edits(contents, live = release({})) {
    const layers = valuesOfRelease(checkout({ ...BASE, ...contents }), 'prod', live)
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

  test('only in a base', () => {
    expect(() => edits({ 'prod/kustomization.yaml': { resources: ['../base'] } })).toThrow(
      '"write-to: base/r.yaml:spec.values.image.tag"',
    )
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
