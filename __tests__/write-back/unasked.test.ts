import { expect, test } from '@jest/globals'
import { configMap, deployment, fluxObject, job } from '../../lab/fixtures.js'
import { describeChange, unaskedChanges } from '../../src/plans/write-back/unasked.js'

const COMMITS = { 1: 'a'.repeat(40), 2: 'b'.repeat(40) }
const HASHES = { 1: 'h4c2m7kb8d', 2: 'g9t5f6b2dk' }
const shop = (tag, options) => deployment('web', `acme/shop:${tag}`, options)
const release = (name, spec) => fluxObject('HelmRelease', name, 'prod', spec)
const shared = (tag) => [
  {
    ...configMap('', { 'values.yaml': `image: {repository: acme/shop, tag: "${tag}"}` }),
    metadata: { name: `v-${HASHES[tag]}`, namespace: 'prod' },
  },
  ...[['shop'], ['pinned', { image: { tag: '0' } }], ['mail']].map(([name, values]) =>
    release(name, { valuesFrom: [{ kind: 'ConfigMap', name: `v-${HASHES[tag]}` }], values }),
  ),
]

test.each([
  ['an annotation', (tag) => [shop(tag, { annotations: { sum: HASHES[tag] } })], []],
  ['a variable', (tag) => [shop(tag, { env: { TAGS: `port:81,version:${tag}` } })], []],
  ['the commit', (tag) => [configMap('at', { commit: COMMITS[tag].slice(0, 7) })], []],
  ["a Job's name", (tag) => [job(`migrate-${HASHES[tag]}`, `acme/shop:${tag}`)], []],
  [
    'a generated ConfigMap',
    (tag) => [configMap(`c-${HASHES[tag]}`, { tag }), shop(tag, { env: { MAP: `c-${HASHES[tag]}` } })],
    [],
  ],
  ['another image', (tag) => [shop(tag), deployment('mail', `mail:${tag}`)], ['mail:1 -> mail:2']],
  [
    'another image in an argument',
    (tag) => [shop(tag, { container: { args: [`--proxy=acme/proxy:${tag}`] } })],
    ['acme/proxy:1 -> acme/proxy:2'],
  ],
  [
    "a sidecar's image in an annotation",
    (tag) => [shop(tag, { annotations: { proxyImage: `envoy:${tag}` } })],
    ['envoy:1 -> envoy:2'],
  ],
  ['a number', (tag) => [shop(tag, { replicas: Number(tag) })], ['spec.replicas of Deployment web']],
  ['another text', (tag) => [shop(tag), configMap('c', { mode: HASHES[tag] })], ['data.mode of ConfigMap c']],
  ['a version where no image moves', (tag) => [configMap('c', { tag })], ['data.tag of ConfigMap c']],
  [
    "a claim's name",
    (tag) => [shop(tag), { ...configMap(`data-${tag}`), kind: 'PersistentVolumeClaim' }],
    ['metadata.name of PersistentVolumeClaim data-1'],
  ],
  [
    'an object that comes',
    (tag) => [shop(tag), ...(tag === '2' ? [configMap('new')] : [])],
    ['ConfigMap new comes'],
  ],
  [
    "a chart's version",
    (tag) => [release('shop', { chart: { spec: { version: tag } }, values: { tag } })],
    ['spec.chart.spec.version of HelmRelease prod/shop'],
  ],
  ['values that releases share', shared, ['acme/shop:1 -> acme/shop:2 in HelmRelease prod/mail']],
])('when %s changes with the image', (_, render, unasked) => {
  const changes = unaskedChanges(render('1'), render('2'), {
    isAsked: (before, after) => before === 'acme/shop:1' && after === 'acme/shop:2',
    releases: new Set(['helm.toolkit.fluxcd.io/HelmRelease/prod/shop']),
    commits: Object.values(COMMITS),
  })
  expect(changes.flatMap(describeChange)).toEqual(unasked)
})
