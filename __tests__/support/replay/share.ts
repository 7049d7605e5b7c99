import { expect, test } from '@jest/globals'
import { detailsOf } from '../../../lab/recording/details.js'
import { readRecording, recordingNames, writeRecording } from '../../../lab/recording/files.js'
import { replay } from './replay.js'

const { ACCEPT, SHOW } = process.env
const SHARES = 6

function matcherOf(demand) {
  const [, source, flags] = /^\/(.*)\/([a-z]*)$/s.exec(demand) ?? []
  return source ? expect.stringMatching(new RegExp(source, flags)) : expect.stringContaining(demand)
}

/** Each file in `__tests__/replays` takes one share, so that all cores work and no worker grows large. */
export function replayShare(number) {
  test.each(recordingNames().filter((_, index) => index % SHARES === number - 1))('%s', holdToRecording)
}

async function holdToRecording(name) {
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
}
