import { expect, test } from '@jest/globals'
import { driftedFields } from '../../src/diff/drift.js'

test.each([
  ['a default', { a: 1 }, { a: 1, b: 2 }, []],
  ['empty values', { a: '', b: 0, c: [], d: { e: false }, f: null }, { f: 1 }, []],
  [
    'quantities',
    { x: { limits: { cpu: 0.5, memory: '1024Mi' } } },
    { x: { limits: { cpu: '500m', memory: '1Gi' } } },
    [],
  ],
  [
    'another quantity',
    { x: { limits: { memory: '1G' } } },
    { x: { limits: { memory: '1Gi' } } },
    [['x.limits.memory', '"1G"', '"1Gi"']],
  ],
  [
    'an item that moved',
    { c: [{ name: 'a', v: 1 }] },
    { c: [{ name: 'b' }, { name: 'a', v: 2 }] },
    [['c[a].v', '1', '2']],
  ],
  [
    'unnamed items',
    { p: [{ port: 80 }] },
    { p: [{ port: 81, protocol: 'TCP' }] },
    [['p[0].port', '80', '81']],
  ],
  ['a list of words', { args: ['a'] }, { args: ['a', 'b'] }, [['args', '["a"]', '["a","b"]']]],
  ['a field that is gone', { l: { 'a.b/c': 'x' } }, {}, [['l[a.b/c]', '"x"', undefined]]],
  ['an ignored field', { spec: { replicas: 1 } }, { spec: { replicas: 5 } }, []],
])('drift with %s', (_, declared, live, fields) => {
  expect(driftedFields(declared, live, [['spec', 'replicas']]).map(Object.values)).toEqual(fields)
})
