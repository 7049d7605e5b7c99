import { afterAll, expect, test } from '@jest/globals'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { application, gitRepository, kustomization } from '../../lab/fixtures.js'
import { lifetime } from '../../src/base/lifetime.js'
import { patched } from '../../src/base/merge-patch.js'
import { Scratch } from '../../src/base/scratch.js'
import { NotServed } from '../../src/clients/kube/discovery.js'
import { destinationIn } from '../../src/diff/dry-run.js'
import { doubtAbout as doubtAboutObject } from '../../src/diff/manifest-set.js'
import { manifestPatch, withNewNulls } from '../../src/diff/real-changes.js'
import { sameSources } from '../../src/drivers/argo/application.js'
import {
  differsOnlyInRevisions,
  doubtAbout,
  normalizedSourcesOf,
  requireOneTool,
} from '../../src/drivers/argo/diff/application.js'
import { withDoubtedSecrets } from '../../src/drivers/flux/diff/encrypted.js'
import { fluxChange } from '../../src/drivers/flux/diff/renders.js'
import { sourceOfKustomization } from '../../src/drivers/flux/source.js'
import { sourceOfApplication } from '../../src/drivers/argo/source.js'
import { fillerFor } from '../../src/render/argo/application.js'
import { readDirectory } from '../../src/render/argo/directory.js'
import { BrokenSource } from '../../src/render/errors.js'
import { confine } from '../../src/render/kustomization-paths.js'
import { Tree } from '../../src/render/tree.js'

const life = lifetime()
afterAll(() => life.abort())

const withValues = (more) => [{ path: 'app', helm: { valuesObject: { name: 'shop', ...more } } }]

test.each([[false], [0], [''], [[]], [null], [{}]])(
  "a new Helm value of %j is not left to the server, which renders the Application's old values",
  (value) =>
    expect(differsOnlyInRevisions({ parts: withValues() }, { parts: withValues({ web: { value } }) })).toBe(
      false,
    ),
)

test.each([
  [false, false],
  [0, false],
  ['', false],
  [[], false],
  [null, true],
])("with a new Helm value of %j, Argo CD's copy of the old source still counts: %s", (value, isSame) =>
  expect(sameSources(withValues(), withValues({ web: { value } }))).toBe(isSame),
)

test.each([
  [
    {
      source: {
        repoURL: 'a',
        directory: { recurse: false, jsonnet: {} },
        helm: {},
        kustomize: { images: [] },
      },
    },
    [],
  ],
  [{ source: { repoURL: 'a', directory: { recurse: false, exclude: 'a' } } }, ['directory']],
  [
    { source: { repoURL: 'a', directory: { recurse: false }, helm: { valuesObject: { a: null } } } },
    ['helm'],
  ],
  [{ source: undefined, sources: [{ repoURL: 'a', directory: { recurse: false } }] }, ['directory']],
])('of %j, Argo CD keeps the options of %j', (spec, tools) =>
  expect(normalizedSourcesOf(application('shop', '', 'shop', spec)).map(Object.keys)).toEqual([
    ['repoURL', ...tools],
  ]),
)

test('a source with the options of two tools is refused', () => {
  expect(() => requireOneTool({ helm: {}, directory: { recurse: true } })).toThrow('"helm" and "directory"')
})

test.each([
  ['$ARGOCD_APP_SOURCE_TARGET_REVISION', 'v2', true],
  ['$ARGOCD_APP_SOURCE_TARGET_REVISION', 'v1', false],
  ['$ARGOCD_APP_REVISION', 'v2', false],
])('with the parameter %s, going from v1 to %s is in doubt: %s', (value, to, isDoubted) => {
  const at = (targetRevision) =>
    application('shop', '', 'shop', {
      source: { repoURL: 'a', targetRevision, helm: { parameters: [{ name: 'tag', value }] } },
    })
  expect(doubtAbout(at('v1'), at(to)) !== undefined).toBe(isDoubted)
})

test.each([
  ['values.yaml', 'replicas: 2', false],
  ['Chart.yaml', 'apiVersion: v2\nname: shop', false],
  ['notes.yaml', '{{ no YAML', false],
  ['empty.json', '', true],
  ['dashboard.json', '{"title": "Shop"}', true],
  ['kustomization.yaml', 'apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization', true],
  ['typo.yaml', 'apiversion: v1\nkind: ConfigMap\nmetadata: {name: a}', true],
])('in a plain folder, %s with %j fails Argo CD: %s', (file, text, fails) => {
  const scratch = new Scratch({}, life.signal)
  const folder = scratch.folder()
  writeFileSync(join(folder, file), text)
  const read = () => readDirectory({ tree: new Tree(folder, scratch), folder, options: {} })
  if (fails) expect(read).toThrow(BrokenSource)
  else expect(read()).toEqual([])
})

test.each([
  [{ a: 1 }, { a: 1, limits: { cpu: null } }],
  [{ cpu: '1' }, { cpu: null }],
  [
    { cpu: null, a: 1 },
    { cpu: null, a: 2 },
  ],
  [{ cpu: null, a: 1 }, { a: 1 }],
])("a Kustomization that changes a release's values from %j to %j keeps each null", (old, now) => {
  const [before, after] = [old, now].map((values) => ({ spec: { values } }))
  expect(withNewNulls(patched(before, manifestPatch(before, after)), before, after)).toEqual(after)
})

test('settings from a generated Secret that holds an encrypted file are unknown', async () => {
  const file = 'token: ENC[AES256_GCM,data:YQ==,type:str]\nsops: {}\n'
  const secret = { kind: 'Secret', data: { 'values.yaml': Buffer.from(file).toString('base64') } }
  const lookup = async ({ kind }) => (kind === 'Secret' ? secret : gitRepository('repo', 'prod', 'url'))
  const postBuild = { substituteFrom: [{ kind: 'Secret', name: 'settings' }] }
  await expect(sourceOfKustomization(kustomization('shop', 'prod', { postBuild }), lookup)).rejects.toThrow(
    'changes and is encrypted',
  )
})

test('a release whose encrypted values change is unknown', async () => {
  const release = (token) => ({
    apiVersion: 'helm.toolkit.fluxcd.io/v2',
    kind: 'HelmRelease',
    metadata: { name: 'shop' },
    spec: { values: { token } },
  })
  const proposed = { ...release('ENC[AES256_GCM,data:YQ==,type:str]'), sops: { mac: 'new' } }
  await expect(fluxChange({ live: release('hunter2'), proposed })).rejects.toThrow('changes and is encrypted')
})

test.each([
  ['apps', 'refused'],
  ['networking.k8s.io', 'refused'],
  ['rbac.authorization.k8s.io', 'refused'],
  ['gateway.networking.k8s.io', 'unchecked'],
  ['cert-manager.io', 'unchecked'],
])('a kind that the cluster lacks in %s is %s', async (group, is) => {
  const cluster = {
    apply: () => Promise.reject(new NotServed({ group, kind: 'Ingres' })),
    find: async () => undefined,
  }
  const object = { apiVersion: `${group}/v1`, kind: 'Ingres', metadata: { name: 'web' } }
  expect(await destinationIn(cluster).dryRun({ object })).toMatchObject({ is })
})

test('a source that is rendered at a commit still tells which branch it follows', () => {
  const source = sourceOfApplication(application('shop', 'url', 'shop'))
  const fill = fillerFor(source, { ...source.parts[0], targetRevision: 'abc' }, 'abc')
  expect(fill('$ARGOCD_APP_SOURCE_TARGET_REVISION at $ARGOCD_APP_REVISION')).toBe('main at abc')
})

test.each([
  ['https://github.com/acme/config//base?ref=main', true],
  ['https://github.com/acme/config.git/base?timeout=9&version=main', true],
  ['github.com/acme/config/apps/base', true],
  ['git@github.com:acme/config/base?ref=main', true],
  ['ssh://git@github.com/acme/config.git//base', true],
  ['https://github.com/acme/config//base?ref=v1.0.0', false],
  ['https://github.com/acme/config-bases//base?ref=main', false],
])('a pull request to main of acme/config moves the remote base %s: %s', (base, isMoved) => {
  const scratch = new Scratch({}, life.signal)
  const folder = scratch.folder()
  writeFileSync(join(folder, 'kustomization.yaml'), JSON.stringify({ resources: [base] }))
  const proposal = [{ url: 'https://github.com/acme/config', from: ['HEAD', 'main'], to: 'abc' }]
  const check = () => confine(new Tree(folder, scratch), folder, {}, false, proposal)
  if (isMoved) expect(check).toThrow('which the change moves too')
  else expect(check).not.toThrow()
})

test.each([
  [{ HOST: 'db2' }, 'postgres://db1/shop', true],
  [{}, 'postgres://db1/shop', true],
  [{ HOST: 'db2' }, 'a-password', false],
  [{ HOST: 'db2' }, undefined, true],
  [{ HOST: 'db1', NEW: 'a' }, undefined, false],
])(
  'from HOST=db1 to %j, an encrypted Secret that reads as %s is in doubt: %s',
  async (next, value, isDoubted) => {
    const set = new Map([['db', { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'db' }, sops: {} }]])
    const destination = { read: async () => (value ? { data: { url: btoa(value) } } : 'unreadable') }
    const source = (substitute) => ({
      kind: 'Kustomization',
      object: { spec: { postBuild: { substitute } } },
    })
    const after = await withDoubtedSecrets(
      { before: set, after: set, destination },
      source({ HOST: 'db1' }),
      source(next),
    )
    expect(doubtAboutObject(after.get('db'))).toEqual(isDoubted ? expect.stringContaining('HOST') : undefined)
  },
)
