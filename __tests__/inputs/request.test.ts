import { expect, test } from '@jest/globals'
import { parseInputs } from '../../src/inputs/check.js'
import { parseResourcePattern } from '../../src/inputs/targets.js'

const parse = (inputs) => parseInputs((name) => ({ targets: 'shop', ...inputs })[name])
const APPLY = { targets: '', operation: 'apply', manifests: 'deploy', release: 'shop' }

test.each([
  ['shop', { name: 'shop' }],
  ['team-a/shop', { namespace: 'team-a', name: 'shop' }],
  ['apps/shop', { kind: { kind: 'Application' }, name: 'shop' }],
  ['KS/apps', { kind: { kind: 'Kustomization' }, name: 'apps' }],
  ['helmreleases/prod/api', { kind: { kind: 'HelmRelease' }, namespace: 'prod', name: 'api' }],
  ['gitrepositories/repo', { kind: { kind: 'GitRepository' } }],
  ['ingresses/web', { kind: { kind: 'Ingress' } }],
  ['deployment.apps/web', { kind: { group: 'apps', kind: 'Deployment' } }],
  ['certificates.cert-manager.io/web', { kind: { group: 'cert-manager.io', kind: 'certificates' } }],
])('the target %s is read', (targets, expected) => {
  expect(parse({ targets, operation: 'status' }).targets).toMatchObject([expected])
})

test.each(['a,b', 'a b', ' a\r\n b\r\n', '- a\n- b', '["a", "b"]', 'a, b, a,'])(
  'the list %j has two targets',
  (targets) => {
    expect(parse({ targets }).targets.map(({ name }) => name)).toEqual(['a', 'b'])
  },
)

test.each([
  ['90', 90_000],
  ['90s', 90_000],
  ['5m', 300_000],
  ['1h30m', 5_400_000],
  ['1.5 minutes', 90_000],
  ['', 600_000],
])('the timeout %j is read', (timeout, ms) => {
  expect(parse({ timeout }).timeout).toBe(ms)
})

test.each([
  ['app.kubernetes.io/name=shop', 'app.kubernetes.io/name=shop'],
  ['a == b, !c,d,e!=,f>1', 'a == b,!c,d,e!=,f>1'],
  ['env in (dev, qa),tier notin(db)', 'env in (dev, qa),tier notin(db)'],
  ['a=b\r\nc=d,\ne', 'a=b,c=d,e'],
])('the selector %j is read', (selector, sent) => {
  expect(parse({ selector }).selector).toBe(sent)
})

test('letter case and surrounding space do not matter, and a default fits everywhere', () => {
  expect(
    parse({ operation: ' Reconcile\n', prune: 'TRUE', wait: 'Applied', cascade: 'Foreground' }),
  ).toMatchObject({ operation: 'sync', prune: true, wait: 'applied' })
  expect(
    parse({ ...APPLY, variables: 'A=b=c, d\r\n\r\nEMPTY=', manifests: '"my file.yaml" d/*.{yaml,yml}' }),
  ).toMatchObject({
    variables: new Map([
      ['A', 'b=c, d'],
      ['EMPTY', ''],
    ]),
    manifests: ['my file.yaml', 'd/*.{yaml,yml}'],
  })
  expect(parse({ images: 'old=registry:5000/new:1, app@sha256:ab' }).images).toEqual([
    { name: 'old', image: 'registry:5000/new:1' },
    { name: 'app', image: 'app@sha256:ab' },
  ])
})

test.each([
  [{ operation: 'snyc' }, /"operation" must be one of .*Did you mean "sync"/],
  [{ timeout: 'soon' }, /"timeout" must be a duration such as/],
  [{ timeout: '1,5m' }, /must be a duration/],
  [{ timeout: '-5m' }, /must be a duration/],
  [{ timeout: '0' }, /between 1s and 5d/],
  [{ prune: 'yes' }, /"prune" must be one of true, false/],
  [{ kubeconfig: ' \n' }, /"kubeconfig" is empty.*forks/],
  [{ revision: '' }, /"revision" is empty/],
  [{ targets: '' }, /nothing to act on/],
  [{ targets: 'a/b/c/d' }, /"targets" takes name/],
  [{ targets: 'deploymnt/shop/web' }, /Did you mean "deployment"/],
  [{ targets: 'deployment/web' }, /"sync" does not apply to a Deployment. Use wait or status/],
  [{ targets: 'ks/apps', prune: 'true' }, /"prune" does not apply to "sync" of Flux objects/],
  [{ targets: 'gitrepo/apps', reset: 'true' }, /only to HelmReleases, and to targets that deploy a Rollout/],
  [{ targets: 'shop', reset: 'true', wait: 'applied' }, /needs "wait: healthy" or "paused"/],
  [{ targets: 'shop', operation: 'delete', wait: 'paused' }, /does not apply to "delete"/],
  [{ targets: 'shop', operation: 'abort', force: 'true' }, /"force" does not apply to "abort"/],
  [{ targets: 'rollout/web', operation: 'promote', revision: 'v2' }, /"revision" does not apply/],
  [{ targets: 'shop, ks/apps', 'dry-run': 'true' }, /they would deploy/],
  [{ targets: 'shop, hr/api', 'rollback-on-failure': 'true' }, /does not apply to Flux/],
  [{ operation: 'status', prune: 'true' }, /"prune" does not apply to "status"/],
  [{ unset: 'image shop\nparameter password=hunter2' }, /^"unset" takes [^=]* entry 2 is none of these\.$/],
  [{ unset: 'Image shop:v1', images: 'shop:v2' }, /names the image shop, which "images" sets/],
  [{ unset: 'all', 'dry-run': 'true' }, /cannot go with "dry-run"/],
  [{ unset: 'all', operation: 'wait' }, /"unset" does not apply to "wait"/],
  [{ operation: 'rollback', 'rollback-to': '3' }, /write "id:3"/],
  [{ images: 'no-tag' }, /"images" takes/],
  [{ 'expect-images': 'registry:5000/no-tag' }, /"expect-images" takes name:tag/],
  [{ 'expect-images': 'api:2', wait: 'applied' }, /needs "wait: healthy"/],
  [{ 'expect-images': 'api:2', 'dry-run': 'true' }, /no "dry-run"/],
  [{ 'expect-images': 'api:${SHA}' }, /"expect-images" has a .* only a preview/],
  [{ selector: ',' }, /"selector" takes label requirements such as/],
  [{ selector: 'team=a env=b' }, /"selector" takes/],
  [{ selector: 'team: a' }, /"selector" takes/],
  [{ namespace: '*' }, /is for "selector"/],
  [{ ...APPLY, namespace: '*' }, /is for "selector"/],
  [{ resources: 'web' }, /"resources" takes Kind\/name/],
  [{ namespace: 'Not_Valid' }, /"namespace" must be/],
  [{ manifests: 'deploy' }, /needs "operation"/],
  [{ ...APPLY, release: '' }, /needs "release"/],
  [{ ...APPLY, 'rollback-on-failure': 'true' }, /does not apply to "apply" of manifests/],
  [
    { ...APPLY, variables: 'A=1\nhunter2' },
    /^"variables" takes one name=value on each line, and entry 2 is not one\.$/,
  ],
])('%j is refused', (inputs, message) => {
  expect(() => parse(inputs)).toThrow(message)
})

test.each([
  ['Deployment/web', true],
  ['deploy/w*', true],
  ['deployment/shop/web', true],
  ['Deployment/other/web', false],
  ['apps:Deployment:web', true],
  ['apps:Deployment:shop/web', true],
  [':Deployment:web', false],
  ['*:*:web', true],
  ['Service/web', false],
])('whether %s matches Deployment shop/web', (pattern, matches) => {
  expect(
    parseResourcePattern(pattern).matches({
      group: 'apps',
      kind: 'Deployment',
      namespace: 'shop',
      name: 'web',
    }),
  ).toBe(matches)
})
