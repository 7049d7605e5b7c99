import { expect, test } from '@jest/globals'
import { randomUUID } from 'node:crypto'
import { applySetId } from '../../src/drivers/release/ownership.js'
import { parseRecord, toRecord } from '../../src/drivers/release/record.js'

const target = { group: 'gitops-sync', kind: 'Release', namespace: 'shop', name: 'web' }

/** As clusters hold it. Every later release must read this, so it never changes. */
const FORMAT_1 = {
  metadata: { name: 'gitops-sync-web', namespace: 'shop' },
  data: {
    format: '1',
    version: '4',
    phase: 'deployed',
    run: 'a',
    startedAt: '2026-01-01T00:00:00.000Z',
    hasDeleteHooks: 'false',
    objects:
      '[{"group":"apps","kind":"Deployment","namespace":"shop","name":"web","wave":1,"uid":"u","action":"created"}]',
  },
}

test('format 1 is read whole, and written the same', () => {
  const release = parseRecord(FORMAT_1)
  expect(release).toMatchObject({
    version: 4,
    phase: 'deployed',
    objects: [{ kind: 'Deployment', wave: 1, uid: 'u' }],
  })
  expect(toRecord(target, release)).toMatchObject(FORMAT_1)
  expect(applySetId(target)).toBe('applyset-Zhlr0NQiVUZUy6jxOrvWmYwryewEKHcScTeTuIjUiIQ-v1')
})

test('a later format and a damaged record are refused, not overwritten', () => {
  expect(() => parseRecord({ ...FORMAT_1, data: { format: '2' } })).toThrow('needs a newer gitops-sync')
  expect(() => parseRecord({ ...FORMAT_1, data: { ...FORMAT_1.data, objects: '[' } })).toThrow('is damaged')
})

test('the largest release fits a ConfigMap, and reads back', () => {
  const objects = Array.from({ length: 20_000 }, (_, index) => ({
    group: '',
    kind: 'ConfigMap',
    namespace: 'shop',
    name: `settings-of-tenant-${index}`,
    uid: randomUUID(),
    action: 'created',
  }))
  const record = toRecord(target, { ...parseRecord(FORMAT_1), objects })
  expect(JSON.stringify(record).length).toBeLessThan(1024 * 1024)
  expect(parseRecord(record).objects).toEqual(objects)
})
