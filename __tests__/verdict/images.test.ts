import { expect, test } from '@jest/globals'
import { podsOf } from '../../src/health/rules/pods.js'
import { imagesRunning } from '../../src/verdict/images.js'

const DIGEST = `sha256:${'a'.repeat(64)}`
const workload = (name, image, more = {}) => ({
  ref: { group: 'apps', kind: 'Deployment', namespace: 'shop', name },
  is: 'fine',
  health: 'healthy',
  images: [image],
  pods: 'as specified',
  ...more,
})
const web = (image, more = {}) => workload('web', image, more)
const pinned = (declared) => web(`api:2@${DIGEST}`, { declared: declared && [declared] })
const unreadable = (kind, group) => ({
  ref: { group, kind, namespace: 'shop', name: 'far' },
  is: 'unreadable',
  health: 'unknown',
})
const ROLLING = { is: 'awaited', health: 'progressing' }
const AT_WORK = { isOver: false }

test.each([
  ['it runs', [web('api:2'), workload('db', 'db:1')], {}, 'proved'],
  ['it runs under its full name', [web('docker.io/library/api:2')], {}, 'proved'],
  ['its digest runs beside a tag', [web(`api:1@${DIGEST}`)], { expected: [`api@${DIGEST}`] }, 'proved'],
  [
    'a digest in its manifest outranks its tag',
    [pinned(`api:2@${DIGEST}`)],
    {},
    'failing',
    /gives it api:2@sha256/,
  ],
  ['admission has added its digest', [pinned('api:2')], {}, 'proved'],
  [
    'nothing tells where its digest is from',
    [pinned(undefined)],
    {},
    'unprovable',
    /whether admission added that/,
  ],
  ['the old tag runs', [web('api:1')], {}, 'failing', /gives it api:1, but "expect-images" names api:2/],
  ['the old tag runs too', [web('api:2'), workload('worker', 'api:1')], {}, 'failing', /api:1/],
  ['both tags are named', [web('api:2'), workload('b', 'api:1')], { expected: ['api:2', 'api:1'] }, 'proved'],
  ['a namesake of another registry runs', [web('r.io:5000/api:2')], {}, 'failing', /no workload/],
  ['its name is mistyped', [web('apu:2')], {}, 'failing', /Did you mean "apu:2"/],
  ['there is no target', [], {}, 'failing', /no workload/],
  ['it is scaled to zero', [web('api:2', { pods: 'none' })], {}, 'failing', /has no pods/],
  ['the old tag is scaled to zero', [web('api:2'), workload('b', 'api:1', { pods: 'none' })], {}, 'proved'],
  ['a Job once ran the old tag', [web('api:2'), workload('b', 'api:1', { pods: 'ended' })], {}, 'proved'],
  ['only an object without health has it', [web('api:2', { health: undefined })], {}, 'failing'],
  ['earlier pods stay', [web('api:2', { pods: 'mixed' })], {}, 'unprovable', /earlier spec/],
  ['a workload is unreadable', [web('api:2'), unreadable('Deployment', 'apps')], {}, 'unprovable', /far/],
  ['a custom kind is unreadable', [web('api:2'), unreadable('Certificate', 'x.io')], {}, 'proved'],
  ['only a custom kind could have it', [unreadable('Service', 'x.io')], {}, 'unprovable'],
  ['a target has yet to apply', undefined, AT_WORK, 'pending'],
  [
    'a workload has yet to be read',
    [web('api:1'), { ...web(), is: 'awaited', health: undefined }],
    AT_WORK,
    'pending',
  ],
  ['it is rolling out', [web('api:2', ROLLING)], AT_WORK, 'pending'],
  ['it runs, and a target is still at work', [web('api:2')], AT_WORK, 'pending'],
  ['the old tag is rolling out', [web('api:1', ROLLING)], AT_WORK, 'failing'],
  ['all is applied without it', [web('db:1', ROLLING)], AT_WORK, 'failing'],
  ['a selector may yet find it', [web('db:1', ROLLING)], { ...AT_WORK, mayGrow: true }, 'pending'],
])('expect-images, when %s', (...[, findings, more, is, why = /.*/]) => {
  const [check] = imagesRunning({ expected: ['api:2'], findings, isOver: true, mayGrow: false, ...more })
  expect([check.is, check.why ?? '']).toEqual([is, expect.stringMatching(why)])
})

test.each([
  ['apps/v1', 'Deployment', {}, {}, 'as specified'],
  ['apps/v1', 'Deployment', { replicas: 0 }, {}, 'none'],
  ['apps/v1', 'StatefulSet', { replicas: 3 }, { updatedReplicas: 3 }, 'as specified'],
  ['apps/v1', 'StatefulSet', { replicas: 3 }, { updatedReplicas: 1 }, 'mixed'],
  ['apps/v1', 'DaemonSet', {}, { desiredNumberScheduled: 2 }, 'mixed'],
  ['apps/v1', 'DaemonSet', {}, { desiredNumberScheduled: 0 }, 'none'],
  ['batch/v1', 'Job', {}, {}, 'ended'],
  ['v1', 'Pod', {}, { phase: 'Succeeded' }, 'ended'],
])('the pods of a %s %s with %j and %j are %s', (apiVersion, kind, spec, status, pods) => {
  expect(podsOf({ apiVersion, kind, metadata: { name: 'web' }, spec, status })).toBe(pods)
})
