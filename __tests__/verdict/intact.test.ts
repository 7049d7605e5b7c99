import { expect, test } from '@jest/globals'
import { deployerOf } from '../../src/drivers/argo/deployer.js'
import { FLUX_DEPLOYER } from '../../src/drivers/flux/deployer.js'
import { stepDeployer } from '../../src/drivers/release/deployer.js'
import { LAST_APPLIED } from '../../src/model/fields.js'
import { intact } from '../../src/verdict/intact.js'

const STEP = stepDeployer([])
const argo = (ignoreDifferences = undefined) => deployerOf(() => ({ spec: { ignoreDifferences } }))
const OWNER = 'kustomize.toolkit.fluxcd.io/name'

const inContainer = (fields) => ({ 'f:spec': { 'f:containers': { 'k:{"name":"api"}': fields } } })
const FIELDS = {
  name: inContainer({ '.': {}, 'f:name': {} }),
  image: inContainer({ 'f:image': {} }),
  env: inContainer({ 'f:env': { 'k:{"name":"MODE"}': { '.': {}, 'f:value': {} } } }),
  replicas: { 'f:spec': { 'f:replicas': {} } },
  ip: { 'f:spec': { 'f:ip': {} } },
  owner: { 'f:metadata': { 'f:labels': { [`f:${OWNER}`]: {} } } },
  manifest: { 'f:metadata': { 'f:annotations': { [`f:${LAST_APPLIED}`]: {} } } },
}
const ALL = 'name image env replicas ip owner'
const less = (field) => ALL.replace(field, '')
const by = (manager, names, more = {}) =>
  names
    .split(/ +/)
    .flatMap((name) =>
      name ? { manager, operation: 'Apply', time: '1', fieldsV1: FIELDS[name], ...more } : [],
    )

function web(
  managers,
  { image = 'api:2', mode = 'new', replicas = 1, ip = '', owner = 'a', ...metadata } = {},
) {
  const containers = [{ name: 'api', image, env: mode ? [{ name: 'MODE', value: mode }] : undefined }]
  return {
    apiVersion: 'v1',
    kind: 'Web',
    metadata: {
      name: 'web',
      uid: '1',
      labels: { [OWNER]: owner },
      managedFields: managers.flat(),
      ...metadata,
    },
    spec: { replicas, ip, containers },
  }
}

/** `manager` has written all, and then `other` has taken one field. */
const taken = (manager, field, other, values, more = {}) =>
  web([by(manager, less(field)), by(other, field, more)], values)
const whole = (manager, values) => web([by(manager, ALL)], values)

function fateOf(deployer, first, live, kind = { group: '', kind: 'Web' }) {
  const [check] = intact({
    deployer,
    samples: [{ ref: { ...kind, namespace: '', name: 'web' }, first, live }],
  })
  return check.is === 'proved' ? 'intact' : check.why.split(', so ')[0]
}

const US = 'gitops-sync'
const SCALE = { subresource: 'scale' }
test.each([
  [whole(US), 'intact'],
  [undefined, 'it has been deleted'],
  [whole(US, { deletionTimestamp: '2' }), 'it has been deleted'],
  [whole('velero', { uid: '2' }), 'it has been deleted, and made anew by velero'],
  [
    taken(US, 'image', 'kubectl', { image: 'api:1' }),
    'kubectl changed spec.containers[api].image from "api:2" to "api:1"',
  ],
  [taken(US, 'env', 'k9s', { mode: 'hunter2' }), 'k9s changed spec.containers[api].env[MODE].value'],
  [web([by(US, less('env'))], { mode: '' }), 'someone else removed spec.containers[api].env[MODE].value'],
  [taken(US, 'replicas', 'kubectl', { replicas: 0 }, SCALE), 'kubectl changed spec.replicas from 1 to 0'],
  [taken(US, 'replicas', 'kube-controller-manager', { replicas: 3 }, SCALE), 'intact'],
  [taken(US, 'ip', 'metallb', { ip: '10.0.0.1' }), 'intact'],
  [taken(US, 'image', 'kubectl'), 'intact'],
  [whole(US, { owner: 'b' }), `someone else changed metadata.labels[${OWNER}]`],
])('after an apply, case %#', (live, fate) => {
  expect(fateOf(STEP, whole(US), live)).toBe(fate)
})

test('a field that was not set may change, and a Job may delete itself', () => {
  expect(
    fateOf(STEP, web([by(US, less('replicas'))]), taken(US, 'replicas', 'kubectl', { replicas: 2 })),
  ).toBe('intact')
  expect(fateOf(STEP, whole(US), undefined, { group: 'batch', kind: 'Job' })).toBe('intact')
})

const FLUX = 'kustomize-controller'
const undone = (manager, values) => taken(manager, 'image', 'kubectl', { image: 'api:1', ...values })
test.each([
  ['it writes again', whole(FLUX), whole(FLUX, { image: 'api:3' }), /intact/],
  [
    'it removes a field later',
    whole(FLUX),
    web([by(FLUX, less('env'), { time: '2' })], { mode: '' }),
    /intact/,
  ],
  ['it makes the object anew', whole(FLUX), whole(FLUX, { uid: '2' }), /intact/],
  ['another of its owners takes it', whole(FLUX), whole(FLUX, { owner: 'b' }), /changed metadata.labels/],
  [
    'the image was changed before the first read',
    undefined,
    undone(FLUX),
    /kubectl changed \S+image to "api:1"/,
  ],
  [
    'it is left to others',
    undefined,
    undone(FLUX, { annotations: { 'kustomize.toolkit.fluxcd.io/ssa': 'IfNotPresent' } }),
    /intact/,
  ],
  [
    'a whole container was added by others',
    undefined,
    web([by(FLUX, 'replicas'), by('injector', 'name image')]),
    /intact/,
  ],
])('under a controller, %s', (_, first, live, fate) => {
  expect(fateOf(FLUX_DEPLOYER, first, live)).toMatch(fate)
})

const ARGO = 'argocd-controller'
test('the manifest of a client-side apply shows an earlier change, and tells a default from what was set', () => {
  const manifest = { kind: 'Web', spec: { containers: whole(ARGO).spec.containers } }
  const annotations = { [LAST_APPLIED]: JSON.stringify(manifest) }
  const applied = (fields, others, values) =>
    web([by(ARGO, `${fields} manifest`, { operation: 'Update' }), others], { annotations, ...values })
  expect(fateOf(argo(), undefined, applied(less('env'), by('k9s', 'env'), { mode: 'old' }))).toMatch(
    /k9s changed/,
  )
  expect(
    fateOf(argo(), applied(ALL, []), applied(less('replicas'), by('kubectl', 'replicas'), { replicas: 2 })),
  ).toBe('intact')
})

test.each([
  [{ jsonPointers: ['/spec/containers/0/image'] }, /intact/],
  [{ jsonPointers: ['/spec/containers'] }, /intact/],
  [{ jqPathExpressions: ['.spec.containers[] | select(.name == "api") | .image'] }, /intact/],
  [{ managedFieldsManagers: ['kubectl'] }, /intact/],
  [{ jsonPointers: ['/spec/containers/1/image'] }, /kubectl changed/],
  [{ jqPathExpressions: ['.spec.containers[] | select(.name == "proxy") | .image'] }, /kubectl changed/],
  [{ jsonPointers: ['/spec/replicas'] }, /kubectl changed/],
  [{ jsonPointers: ['/spec/cont'] }, /kubectl changed/],
  [{ name: 'other', jsonPointers: ['/spec'] }, /kubectl changed/],
])('ignoreDifferences %j', (rule, fate) => {
  expect(fateOf(argo([{ kind: 'Web', ...rule }]), whole(ARGO), undone(ARGO))).toMatch(fate)
})

test.each([
  ['that the step has only asked with', {}, 'intact'],
  ['of the manifest', { asked: '1' }, 'gitops-sync changed metadata.annotations.asked'],
])('an annotation %s changes', (_, declared, fate) => {
  const fieldsV1 = { 'f:metadata': { 'f:annotations': { 'f:asked': {} } } }
  const at = (time) =>
    web([{ manager: 'gitops-sync', operation: 'Update', time, fieldsV1 }], { annotations: { asked: time } })
  expect(fateOf(stepDeployer([web([], { annotations: declared })]), at('1'), at('2'))).toBe(fate)
})
