import { expect, test } from '@jest/globals'
import { Written } from '../../src/verdict/written.js'
import { ApiError } from '../../src/clients/http/api-error.js'
import { intact } from '../../src/verdict/intact.js'

test('an object that may not be read does not hide that another of its kind was deleted', async () => {
  const get = async ({ name }) => {
    if (name === 'forbidden') throw new ApiError(403, {})
  }
  const written = new Written({ goal: { ignoreResources: [] } }, { get }, { names: /^gitops-sync$/ })
  const refs = ['forbidden', 'gone'].map((name) => ({ group: '', kind: 'Secret', namespace: 'shop', name }))
  expect(intact(await written.observe(refs))).toMatchObject([
    { about: 'Secret shop/gone', why: expect.stringContaining('it has been deleted') },
  ])
})
