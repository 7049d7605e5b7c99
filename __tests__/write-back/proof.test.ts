import { expect, test } from '@jest/globals'
import { imagesLive } from '../../src/workflows/write-back/proof.js'

const ref = { kind: 'Application', namespace: 'argocd', name: 'shop' }
const DIGEST = `sha256:${'a'.repeat(64)}`

test.each([
  ['shop:v2', ['shop:v2', 'shop:v1'], true, 'proved'],
  ['shop:v2', [`docker.io/library/shop:v2@${DIGEST}`], true, 'proved'],
  ['shop:v2', ['shop:v3'], true, 'failed'],
  [`shop:v2@${DIGEST}`, ['shop:v2'], true, 'failed'],
  // Such as the image of a hook that has gone. The render and the commit vouch for it.
  ['shop:v2', ['other:v1'], true, undefined],
  ['shop:v2', ['other:v1'], false, 'unknown'],
])('%s among %j (rendered: %s) is %s', (image, images, isRendered, expected) => {
  const resources = [
    { action: 'configured', images },
    { action: 'pruned', images: [image] },
  ]
  const [check] = imagesLive(
    { target: { ref }, images: [image], isRendered },
    { ...ref, resources, children: [] },
  )
  expect(check?.result ?? check?.is).toBe(expected)
})
