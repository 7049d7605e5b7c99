import { expect, test } from '@jest/globals'
import { choosePromotion } from '../../src/plans/write-back/promotion.js'

const holder = (image, facts = {}) => ({
  label: 'prod',
  ref: { kind: 'StatefulSet', name: 'db' },
  image,
  ...facts,
})
const database = (facts) => holder('postgres:15', { keepsData: true, ...facts })

function promote(tried, holders, named = [], untried = {}) {
  const source = { label: 'staging', tried, untried: new Map(Object.entries(untried)) }
  try {
    return choosePromotion(
      source,
      named,
      holders.map((it) => (typeof it === 'string' ? holder(it) : it)),
    )
  } catch (error) {
    return `${error.result}: ${error.message}`
  }
}

const BOTH = ['shop:2', 'postgres:17']

test('a database moves only when it is named', () => {
  expect(promote(BOTH, ['shop:1', database()])).toMatch(
    /^blocked.*StatefulSet db keeps data.*postgres:15 to postgres:17/,
  )
  expect(promote(BOTH, ['shop:1', database()], ['shop', 'postgres']).images).toEqual(BOTH)
  expect(promote(BOTH, ['shop:1', database()], ['shop']).images).toEqual(['shop:2'])
  expect(promote(['shop:2', 'postgres:15'], ['shop:1', database()]).leftBehind).toEqual([])
})

test('ignore-resources leaves an image out, unless a workload that counts has it too', () => {
  expect(promote(BOTH, ['shop:1', 'postgres:15', database({ isIgnored: true })])).toMatchObject({
    images: ['shop:2'],
    leftBehind: ['postgres:17, as "ignore-resources" leaves StatefulSet db out'],
  })
  expect(promote(['shop:2'], ['shop:1', holder('shop:1', { isIgnored: true })]).images).toEqual(['shop:2'])
})

test('each image that stays behind is named with its reason', () => {
  const untried = { 'shop:2': 'web has no pods', 'mail:1': 'mail has no pods' }
  expect(promote(['redis:7', 'mock:1'], ['redis:7', 'shop:1', 'mail:1'], [], untried).leftBehind).toEqual([
    'mock:1, as no target has an image of that name',
    'shop:2, as web has no pods',
  ])
  expect(promote([], ['shop:1'], [], untried)).toMatch(/runs none of the images.*shop:2, as web has no pods/)
  expect(promote(['redis:7'], ['shop:1'], ['shop'], untried)).toMatch(
    /^blocked.*shop:2 is not promoted.*no pods/,
  )
  expect(promote(['redis:7'], ['shop:1'], ['shpo'])).toMatch(
    /^failed.*names shpo, which staging does not run/,
  )
})

test('two versions of one image are not made one', () => {
  expect(promote(['shop:web-2'], ['shop:web-1', 'shop:mailer-1'])).toMatch(
    /^blocked.*prod has several versions of shop/,
  )
  expect(promote(['shop:1', 'shop:2'], ['shop:1'])).toMatch(/staging has several versions of shop/)
})

test.each([
  ['1.9', '1.10', true],
  ['v1.10.0', 'v1.9.3', false],
  ['2.0.0-rc1', '2.0.0', true],
  ['2.0.0', '2.0.0-rc1', false],
  ['15-alpine', '17-alpine', true],
  ['1a2b3c4', '9f8e7d6', false],
])('%s over %s is a step back: %s', (tag, now, isBack) => {
  expect(promote([`shop:${tag}`], [`shop:${now}`]).downgrades).toEqual(
    isBack ? [`prod goes back from shop:${now} to shop:${tag}, the older version that staging runs.`] : [],
  )
})
