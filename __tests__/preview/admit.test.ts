import { expect, test } from '@jest/globals'
import { application, fluxObject, gitRepository, kustomization } from '../../lab/fixtures.js'
import { refOf } from '../../src/model/objects.js'
import { admitTo } from '../../src/plans/preview/admit.js'

const admit = (object) => () => admitTo('pr-7')({ object, ref: refOf(object), place: 'f.yaml:1' })
const release = (inside, spec) => fluxObject('HelmRelease', 'web', inside, spec)

test.each([
  [gitRepository('pr-7', 'flux-system', 'url')],
  [kustomization('pr-7', 'flux-system', { targetNamespace: 'pr-7' })],
  [release('pr-7', { releaseName: 'shop' })],
  [release('flux-system', { targetNamespace: 'pr-7' })],
  [release('flux-system', { targetNamespace: 'pr-7', releaseName: 'shop', storageNamespace: 'pr-7' })],
])("a controller's object that stays inside the preview is admitted (%#)", (object) => {
  expect(admit(object)).not.toThrow()
})

test.each([
  [
    application('pr-7', 'url', 'pr-7', { destination: { name: 'production', namespace: 'pr-7' } }),
    'deploys to another cluster',
  ],
  [{ ...application('pr-7', 'url', 'pr-7'), kind: 'ApplicationSet' }, 'could deploy anywhere'],
  [kustomization('pr-7', 'pr-7', { targetNamespace: undefined }), 'has no targetNamespace'],
  [kustomization('pr-7', 'pr-7', { kubeConfig: {} }), 'deploys to another cluster'],
  [release('flux-system', {}), 'deploys to the namespace "flux-system"'],
  [
    release('flux-system', { targetNamespace: 'pr-7', releaseName: 'shop' }),
    'a releaseName that others may use',
  ],
])('one that could reach outside it is refused (%#)', (object, message) => {
  expect(admit(object)).toThrow(message)
})
