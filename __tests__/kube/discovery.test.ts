import { expect, test } from '@jest/globals'
import { Discovery } from '../../src/clients/kube/discovery.js'

test('a kind that joins a known group is found, and many misses share one question', async () => {
  const resources = [{ name: 'olds', kind: 'Old', namespaced: true }]
  let questions = 0
  const api = { json: async () => (questions++, { resources: [...resources] }) }
  const discovery = new Discovery(api, new AbortController().signal)
  const find = (kind) => discovery.find({ group: 'example.com', version: 'v1', kind })
  await find('Old')
  expect(await Promise.all([find('New'), find('New'), find('New')])).toEqual([
    undefined,
    undefined,
    undefined,
  ])
  resources.push({ name: 'news', kind: 'New', namespaced: true })
  expect([(await find('New')).plural, (await find('Old')).plural, questions]).toEqual(['news', 'olds', 3])
})
