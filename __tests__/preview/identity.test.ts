import { expect, test } from '@jest/globals'
import fc from 'fast-check'
import { defaultInputs } from '../../src/inputs/check.js'
import { previewOf } from '../../src/plans/preview/identity.js'

const preview = ({ repository = 'acme/shop', number = 7, ref = 'main', ...request }) =>
  previewOf(
    { ...defaultInputs(), ...request },
    { serverUrl: 'https://github.com', repository, pullRequest: { number, head: { sha: 'a', ref } } },
  )

test('the name and labels that clusters hold stay as they are', () => {
  expect(preview({})).toMatchObject({
    namespace: 'pr-7-shop-2a4e60d3',
    labels: {
      'gitops-sync/repository': 'c566806a55dcd4dd646cf711e6a18103',
      'gitops-sync/pull-request': '7',
      'gitops-sync/preview': 'preview',
    },
  })
})

test('the default name differs by repository, pull request and release', () => {
  const names = [{}, { repository: 'other/shop' }, { number: 8 }, { release: 'docs' }].map(
    (it) => preview(it).namespace,
  )
  expect(new Set(names).size).toBe(4)
})

test('any branch name gives a valid namespace', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'grapheme', maxLength: 250, size: 'max' }), (ref) => {
      expect(preview({ ref, namespace: '${BRANCH}' }).namespace).toMatch(
        /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/,
      )
    }),
    { seed: 1 },
  )
})

test('a name that would differ between pushes is refused', () => {
  expect(() => preview({ namespace: 'pr-${SHA}' })).toThrow('"namespace" uses ${SHA}')
})
