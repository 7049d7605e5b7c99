import { expect, test } from '@jest/globals'
import { cascadeOf } from '../../src/deletion/cascade.js'

const resources = [
  { kind: 'PersistentVolumeClaim', namespace: 'shop', name: 'data' },
  { group: 'apiextensions.k8s.io', kind: 'CustomResourceDefinition', name: 'widgets' },
]
const argo = (kind, finalizers) => ({
  apiVersion: 'argoproj.io/v1alpha1',
  kind,
  metadata: { name: 'a', finalizers },
  status: { resources },
})
const flux = (kind, spec) => ({
  apiVersion: `${kind === 'HelmRelease' ? 'helm' : 'kustomize'}.toolkit.fluxcd.io/v1`,
  kind,
  metadata: { name: 'a' },
  spec,
  status: { inventory: { entries: [{ id: 'shop_data__PersistentVolumeClaim' }] } },
})
const cascading = argo('Application', ['resources-finalizer.argocd.argoproj.io/background'])

test.each([
  ['an Application with the finalizer', cascading, ['data']],
  ['an Application without it', argo('Application'), []],
  ['an ApplicationSet', argo('ApplicationSet'), ['data']],
  ['a Kustomization that prunes', flux('Kustomization', { prune: true }), ['data']],
  ['one that does not', flux('Kustomization', { prune: false }), []],
  [
    'one that deletes all the same',
    flux('Kustomization', { prune: false, deletionPolicy: 'Delete' }),
    ['data'],
  ],
  ['one that orphans', flux('Kustomization', { prune: true, deletionPolicy: 'Orphan' }), []],
  ['a HelmRelease', flux('HelmRelease', {}), ['data']],
  ['a suspended one', flux('HelmRelease', { suspend: true }), []],
])('what goes with %s', (_, deployer, names) => {
  expect(cascadeOf(deployer).refs.map(({ name }) => name)).toEqual(names)
})

const HELMS = { 'meta.helm.sh/release-name': 'a' }

test.each([
  [cascading, { 'argocd.argoproj.io/sync-options': 'Validate=false, Delete=false' }, true],
  [cascading, { 'argocd.argoproj.io/sync-options': 'Prune=false' }, false],
  [flux('Kustomization'), { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' }, true],
  [flux('Kustomization'), { 'helm.sh/resource-policy': 'keep' }, false],
  [flux('HelmRelease'), { ...HELMS, 'helm.sh/resource-policy': 'keep' }, true],
  [flux('HelmRelease'), HELMS, false],
])('only its own mark makes a controller spare an object (%#)', (deployer, annotations, isSpared) => {
  expect(cascadeOf(deployer).spares({ metadata: { name: 'data', annotations } })).toBe(isSpared)
})
