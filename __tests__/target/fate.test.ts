import { expect, test } from '@jest/globals'
import { fateUnder as underArgoCd } from '../../src/drivers/argo/fate.js'
import { fateUnder as underFlux } from '../../src/drivers/flux/fate.js'

const CLAIM = { group: '', kind: 'PersistentVolumeClaim', namespace: 'shop', name: 'data' }
const DEFINITION = {
  group: 'apiextensions.k8s.io',
  kind: 'CustomResourceDefinition',
  namespace: '',
  name: 'widgets',
}
const spell = ({ is, isUnsure }) => (isUnsure ? `${is}, in some versions` : is)
const live = (annotations, more = {}) => ({ metadata: { name: 'data', uid: '1', annotations, ...more } })

const CASCADING = ['resources-finalizer.argocd.argoproj.io/background']
const app = (finalizers, syncOptions = []) => ({
  metadata: { finalizers },
  spec: { syncPolicy: { syncOptions } },
})
const options = (text) => live({ 'argocd.argoproj.io/sync-options': text })

test.each([
  ['delete', app(CASCADING), CLAIM, live(), 'goes'],
  ['delete', app(), CLAIM, live(), 'stays'],
  ['delete', app(CASCADING), DEFINITION, undefined, 'stays'],
  ['prune', app(), DEFINITION, undefined, 'goes'],
  ['delete', app(CASCADING), CLAIM, options('Validate=false, Delete=false'), 'stays'],
  ['delete', app(CASCADING), CLAIM, options('delete=False'), 'goes'],
  ['delete', app(CASCADING), CLAIM, options('Prune=false'), 'goes'],
  ['prune', app(), CLAIM, options('Prune=false'), 'stays'],
  ['prune', app(), CLAIM, options('Delete=false'), 'goes'],
  ['prune', app(), CLAIM, options('Prune=confirm'), 'needs confirming'],
  ['delete', app(CASCADING), CLAIM, live({ 'helm.sh/resource-policy': 'keep' }), 'stays'],
  ['prune', app(), CLAIM, live({ 'helm.sh/resource-policy': 'keep' }), 'goes'],
  ['delete', app(CASCADING, ['Delete=false']), CLAIM, live(), 'stays, in some versions'],
])('under Argo CD on %s (%#)', (...[occasion, owner, ref, object, fate]) => {
  expect(spell(underArgoCd(owner, ref, occasion, object))).toBe(fate)
})

const flux = (kind, spec = {}) => ({
  apiVersion: `${kind === 'HelmRelease' ? 'helm' : 'kustomize'}.toolkit.fluxcd.io/v1`,
  kind,
  metadata: { name: 'a', namespace: 'flux' },
  spec,
})
const [PRUNING, RELEASE] = [flux('Kustomization', { prune: true }), flux('HelmRelease')]
const KUSTOMIZE = 'kustomize.toolkit.fluxcd.io'
const HELMS = { 'meta.helm.sh/release-name': 'a' }
const KEPT = { ...HELMS, 'helm.sh/resource-policy': 'Keep' }
const keptBy = (manager) =>
  live(KEPT, {
    managedFields: [
      { manager, fieldsV1: { 'f:metadata': { 'f:annotations': { 'f:helm.sh/resource-policy': {} } } } },
    ],
  })

test.each([
  ['delete', PRUNING, live(), 'goes'],
  ['delete', flux('Kustomization', { prune: false }), live(), 'stays'],
  ['delete', flux('Kustomization', { prune: false, deletionPolicy: 'Delete' }), live(), 'goes'],
  ['prune', flux('Kustomization', { prune: false, deletionPolicy: 'Delete' }), live(), 'stays'],
  ['delete', flux('Kustomization', { prune: true, deletionPolicy: 'Orphan' }), live(), 'stays'],
  ['delete', PRUNING, live({ [`${KUSTOMIZE}/prune`]: 'Disabled' }), 'stays'],
  [
    'delete',
    PRUNING,
    live({ [`${KUSTOMIZE}/prune`]: 'enabled' }, { labels: { [`${KUSTOMIZE}/prune`]: 'disabled' } }),
    'stays',
  ],
  ['delete', PRUNING, live({ [`${KUSTOMIZE}/reconcile`]: 'DISABLED' }), 'stays'],
  ['delete', PRUNING, live({ [`${KUSTOMIZE}/ssa`]: 'Ignore' }), 'stays, in some versions'],
  ['delete', PRUNING, live({ [`${KUSTOMIZE}/ssa`]: 'IfNotPresent' }), 'goes'],
  [
    'delete',
    PRUNING,
    live({}, { labels: { [`${KUSTOMIZE}/name`]: 'b', [`${KUSTOMIZE}/namespace`]: 'flux' } }),
    'stays',
  ],
  ['delete', PRUNING, live(KEPT), 'goes'],
  ['delete', RELEASE, undefined, 'goes'],
  ['delete', RELEASE, live(HELMS), 'goes'],
  ['delete', RELEASE, live({}), 'stays'],
  ['delete', flux('HelmRelease', { suspend: true }), live(HELMS), 'stays'],
  ['delete', RELEASE, keptBy('helm-controller'), 'stays'],
  ['delete', RELEASE, keptBy('kubectl-annotate'), 'goes'],
  ['prune', RELEASE, keptBy('kubectl-annotate'), 'stays'],
])('under Flux on %s (%#)', (occasion, owner, object, fate) => {
  expect(spell(underFlux(owner, occasion, object))).toBe(fate)
})
