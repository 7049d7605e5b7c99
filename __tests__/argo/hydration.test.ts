import { expect, test } from '@jest/globals'
import { readRecording } from '../../lab/recording/files.js'
import { replay } from '../support/replay/replay.js'

const HYDRATE = 'argocd.argoproj.io/hydrate'

// The lab's newest Argo CD is 3.4, so its recording is given the one field by which 3.5 is told.
test.each([
  [{}, 'normal'],
  [{ lastComparedDryRevision: 'a'.repeat(40) }, 'hard'],
])('a hydrator with %j in its status is asked for a %s hydration', async (more, kind) => {
  const recording = readRecording('argo-sync/a-hydrated-app-is-synced-to-the-hydration-of-the-dry-commit')
  for (const { object, body } of recording.timeline) {
    if (object?.status?.sourceHydrator) Object.assign(object.status.sourceHydrator, more)
    if (body?.metadata?.annotations?.[HYDRATE]) body.metadata.annotations[HYDRATE] = kind
  }
  const { report, requests } = await replay(recording, 1)
  const asked = requests.flatMap(({ body = '{}' }) => JSON.parse(body).metadata?.annotations?.[HYDRATE] ?? [])
  expect([report.result, new Set(asked)]).toEqual(['succeeded', new Set([kind])])
})
