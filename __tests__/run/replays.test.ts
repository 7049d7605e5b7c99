import { expect, test } from '@jest/globals'
import { detailsOf } from '../../lab/recording/details.js'
import { readRecording, recordingNames, writeRecording } from '../../lab/recording/files.js'
import { replay } from '../support/replay/replay.js'

const { ACCEPT, SHOW } = process.env

function matcherOf(demand) {
  const [, source, flags] = /^\/(.*)\/([a-z]*)$/s.exec(demand) ?? []
  return source ? expect.stringMatching(new RegExp(source, flags)) : expect.stringContaining(demand)
}

test.each(recordingNames())('%s', async (name) => {
  const recording = readRecording(name)
  const [expected, replayed] = [[], []]
  for (const [index, step] of recording.steps.entries()) {
    const { setting, result, demands } = step
    const { report, log, player, requests } = await replay(recording, index)
    const details = detailsOf(report)
    const title = `step ${index}: ${JSON.stringify(setting.inputs)}`
    if (SHOW)
      process.stderr.write(
        `${[title, ...requests.map((it) => `${it.method} ${it.path}`), log, ...details].join('\n')}\n\n`,
      )
    if (ACCEPT) step.details = details
    expected.push({
      [title]: {
        result,
        writes: { unmade: [], unrecorded: [] },
        message: demands.message.map(matcherOf),
        log: demands.log.map(matcherOf),
        details: step.details,
      },
    })
    replayed.push({
      [title]: {
        result: report.result,
        writes: { unmade: player.unmade, unrecorded: player.unrecorded },
        message: demands.message.map(() => report.message),
        log: demands.log.map(() => log),
        details,
      },
    })
  }
  for (const [index, step] of replayed.entries()) expect(step).toEqual(expected[index])
  if (ACCEPT) writeRecording(name, recording)
})
