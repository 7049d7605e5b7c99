import { Refusal } from '../base/errors.js'

import { awaitsHealth } from '../model/goal.js'
import { EVERY_NAME, type Inputs, type TargetInput, type WaveEntry } from '../model/inputs.js'
import { refuseLongBakes } from '../model/waves.js'
import { duration, list, type Parser } from './parsers.js'
import { parseSelector } from './selector.js'
import { parseTarget } from './targets.js'
import { documentsOf, fieldsOf, type Fields } from './yaml-list.js'

const KEYS = ['targets', 'selector', 'size', 'bake', 'tolerate']
const MOST_ENTRIES = 100

export function parseWaves(text: string): WaveEntry[] {
  if (!text) return []
  const entries = documentsOf(text).flatMap((document) => (document as Fields).waves ?? document)
  if (entries.length === 0 || entries.length > MOST_ENTRIES)
    throw new Refusal(`takes 1 to ${MOST_ENTRIES} entries, and has ${entries.length}.`)
  const waves = entries.map((entry, index) => entryOf(entry, `entry ${index + 1}`))
  const rest = waves.findIndex(({ targets, selector }) => targets.length === 0 && !selector)
  if (rest >= 0 && rest < waves.length - 1)
    throw new Refusal(
      `has neither "targets" nor "selector" in entry ${rest + 1}, which so takes all that are left and leaves none for entry ${rest + 2}.`,
    )
  return waves
}

function entryOf(entry: unknown, where: string): WaveEntry {
  const fields = fieldsOf(entry, KEYS, where)
  const read = <T>(key: string, parse: Parser<T>): T | undefined => {
    if (!(key in fields)) return undefined
    const items = [fields[key] ?? ''].flat()
    try {
      if (!items.every((it) => typeof it === 'string' || typeof it === 'number'))
        throw new Refusal('must be text or a number.')
      // An expression that came to nothing must not widen the entry to all targets.
      if (!items.join('').trim()) throw new Refusal('is empty.')
      return parse(items.join(', ').trim())
    } catch (error) {
      throw error instanceof Refusal ? new Refusal(`has a wrong ${where}: "${key}" ${error.message}`) : error
    }
  }
  return {
    targets: read('targets', list(parseMember)) ?? [],
    selector: read('selector', parseSelector),
    size: read('size', parseSize),
    bake: read('bake', duration({ least: '0s', most: '5d' })) ?? 0,
    tolerate: read('tolerate', parseCount) ?? 0,
  }
}

/** `*@place` stands for all of the step's targets there. */
function parseMember(text: string): TargetInput {
  return text.startsWith(`${EVERY_NAME}@`)
    ? { ...parseTarget(`all${text.slice(1)}`), name: EVERY_NAME }
    : parseTarget(text)
}

function parseSize(text: string): WaveEntry['size'] {
  const percent = Number(/^(\d+(?:\.\d+)?)\s*%$/.exec(text)?.[1])
  if (percent > 0 && percent <= 100) return { percent }
  if (/^[1-9]\d{0,8}$/.test(text)) return { count: Number(text) }
  throw new Refusal(`must be a count from 1, or a percentage above 0 and up to 100, not "${text}".`)
}

function parseCount(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text)
  throw new Refusal(`must be a count of targets, not "${text}".`)
}

export function checkWaves({ waves, wait, timeout, writeBack, revisionMatch, operation }: Inputs): void {
  if (waves.length === 0) return
  if (operation === 'rollback')
    throw new Refusal('"waves" does not apply to "rollback", which takes all of its targets back at once.')
  if (wait === 'none')
    throw new Refusal('"waves" cannot go with "wait: none": no wave would be proved before the next starts.')
  if (!awaitsHealth({ level: wait }) && waves.some(({ bake }) => bake > 0))
    throw new Refusal(`"bake" in "waves" is about health, so it cannot go with "wait: ${wait}".`)
  if (writeBack && revisionMatch === 'exact')
    throw new Refusal(
      '"waves" with "write-back" cannot go with "revision-match: exact": each commit moves the earlier waves on.',
    )
  refuseLongBakes(waves, timeout)
}
