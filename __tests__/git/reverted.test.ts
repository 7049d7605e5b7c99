import { expect, test } from '@jest/globals'
import { matchRevision, revisionCheck } from '../../src/verdict/revision.js'

const [WANTED, REVERT, TIP] = ['a', 'b', 'c'].map((digit) => digit.repeat(40))

async function checkOf(name, message) {
  const historian = {
    target: { kind: 'Application', namespace: 'argocd', name },
    goal: { revisionMatch: 'contains' },
    ancestry: async () => ({ is: 'reverted', by: REVERT, message }),
  }
  const match = await matchRevision(historian, 'repo', WANTED, TIP)
  return revisionCheck(match, { label: name, where: 'its source', arrival: 'awaited' })
}

const REFUTED = {
  is: 'failing',
  result: 'failed',
  patienceMs: 0,
  why: 'aaaaaaa was reverted by bbbbbbb, so it is not live.',
}

test('a reverted commit is red at once, and the revert is named', async () => {
  expect(await checkOf('eu', 'Revert')).toMatchObject(REFUTED)
})

test('a revert for one target leaves the commit live in another', async () => {
  const message = 'Restore\n\nGitops-Sync-Only-For: Application argocd/eu'
  expect(await checkOf('eu', message)).toMatchObject(REFUTED)
  expect(await checkOf('us', message)).toMatchObject({ is: 'proved' })
})
