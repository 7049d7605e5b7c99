import { groupBy, uniq, uniqBy } from 'es-toolkit/array'
import { describe } from '../model/objects.js'
import {
  everyTarget,
  isChange,
  type Report,
  type ResourceReport,
  type TargetReport,
} from '../model/report.js'

/** One change, and everywhere that it is made. */
export interface SharedChange {
  rows: ResourceReport[]
  targets: TargetReport[]
}

/** The changes that exactly these targets have in common. */
export interface ChangeGroup {
  targets: TargetReport[]
  changes: SharedChange[]
}

export interface Digest {
  /** Those with something to say, the red ones first, and the odd one out before the many that are alike. */
  targets: TargetReport[]
  unchanged: TargetReport[]

  groups: ChangeGroup[]
}

/** A hook that merely runs again is no news. */
export function isNews(row: ResourceReport): boolean {
  return row.action === 'skipped' || row.action === 'unchanged' ? !row.hook && Boolean(row.message) : true
}

/** Red for a reason of its own, and not only because a child is. */
export function isAtFault({ result, message, children }: TargetReport): boolean {
  const isChilds = (child: TargetReport): boolean =>
    child.result !== 'succeeded' && message.includes(child.message.replace(/\.$/, ''))
  return result !== 'succeeded' && !children.some(isChilds)
}

/** Every target once, though it may be both a target and another's child. */
function distinctTargets(targets: readonly TargetReport[]): TargetReport[] {
  return uniqBy(everyTarget(targets), describe)
}

export function digestOf(report: Report): Digest {
  const all = distinctTargets(report.targets)
  const hasNews = (target: TargetReport): boolean => isAtFault(target) || target.resources.some(isNews)
  const unchanged = all.filter((target) => !hasNews(target))
  const urgency = (target: TargetReport): number =>
    isAtFault(target)
      ? 0
      : target.resources.some((row) => row.losesData)
        ? 1
        : target.resources.some(isChange)
          ? 2
          : 3
  const outlineOf = ({ resources }: TargetReport): string =>
    resources.filter(isNews).map(fingerprintOf).join()
  const alike = Object.values(groupBy(all.filter(hasNews), outlineOf))
  const targets = alike
    .sort((a, b) => a.length - b.length)
    .flat()
    .sort((a, b) => urgency(a) - urgency(b))

  const found = targets.flatMap((target) => target.resources.filter(isNews).map((row) => ({ row, target })))
  const changes = Object.values(groupBy(found, ({ row }) => fingerprintOf(row))).map((places) => ({
    rows: places.map(({ row }) => row),
    targets: uniq(places.map(({ target }) => target)),
  }))
  const groups = Object.values(groupBy(changes, (change) => change.targets.map(describe).join())).map(
    (shared) => ({
      targets: shared[0]?.targets ?? [],
      changes: shared,
    }),
  )
  return { targets, groups, unchanged }
}

/** The lines that change and the fields that they are in, whatever stands around them in each environment. */
function fingerprintOf({ kind, name, namespace, action, message, diff }: ResourceReport): string {
  // New objects that come from one template differ only in the words of their names.
  const ownWords = new Set(action === 'created' && diff ? `${namespace}-${name}`.split(/\W/) : [])
  const lines = (diff ?? name)
    .replace(/\w+/g, (word) => (ownWords.has(word) ? '…' : word))
    .split('\n')
    .filter((line) => !/^( |[-+] {2}namespace: )/.test(line))
    .map((line) => line.replace(/^@@.*?@@/, ''))
  return JSON.stringify([kind, action, message, lines])
}
