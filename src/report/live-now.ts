import { groupBy, uniq } from 'es-toolkit/array'
import { code } from '../base/escape.js'
import { count, joinNames } from '../base/text.js'
import { imageName } from '../model/images.js'
import { everyTarget, type Report, type TargetReport } from '../model/report.js'
import { short } from '../model/revisions.js'
import { cells, table } from './markdown-parts.js'
import { briefImage, imagesIn } from './overview.js'

const DEPLOYS = ['sync', 'wait', 'apply', 'rollback', 'resume']
/** A wider table would scroll. */
const MOST_COLUMNS = 8
const MOST_IMAGES = 100

export function isRolledBack({ rollback }: TargetReport): boolean {
  return rollback?.result === 'succeeded' && rollback.proved !== 'nothing'
}

/** What somebody who is called to a red deploy asks first: what is live, and what to do. */
export function liveNow({ operation, result, dryRun, targets, waves }: Report): string | undefined {
  const red = targets.filter(
    (it) => it.result === 'failed' || it.result === 'timed-out' || it.result === 'blocked',
  )
  if (result === 'succeeded' || dryRun || !DEPLOYS.includes(operation) || red.length === 0) return undefined
  const states = groupBy(red, (target) =>
    isRolledBack(target) ? 'restored' : wasTouched(target) ? 'broken' : 'untouched',
  )
  const { restored = [], broken = [], untouched = [] } = states as Partial<typeof states>
  const where = (some: TargetReport[]): string =>
    targets.length > 1 ? ` in ${count(some.length, 'target')}` : ''
  const back = restored.flatMap(({ rollback }) => rollback ?? [])
  const live = [
    broken.length > 0 &&
      `${versionsOf(broken.map((it) => (it.rollback && wasTouched(it.rollback) ? it.rollback : it))) || 'the change'}${where(broken)}, not proved healthy`,
    restored.length > 0 &&
      `${versionsOf(back) || 'what was there before'}${where(restored)}, ${back[0]?.proved} again`,
    untouched.length > 0 && `what was there before${where(untouched)}, since this step applied nothing`,
  ]
  const stay = waves
    ? targets.filter((it) => it.result === 'succeeded' && it.changed && !isRolledBack(it))
    : []
  live.push(stay.length > 0 && `the change${where(stay)}, ${stay[0]?.proved}`)
  const next =
    result === 'blocked'
      ? 'Clear what blocks it, and run the step again.'
      : broken.length > 0
        ? 'Push a fix, or roll back.'
        : 'Mend the cause, and deploy again.'
  return `**Live now:** ${live.filter(Boolean).join('; ')}. **Next:** ${next}`
}

function wasTouched(target: TargetReport): boolean {
  return everyTarget([target]).some(
    ({ changed, proved, awaiting }) => changed || proved !== 'nothing' || awaiting.length > 0,
  )
}

function versionsOf(targets: readonly TargetReport[]): string {
  const revisions = uniq(targets.flatMap(({ revision }) => (revision ? short(revision) : [])))
  const images = imagesIn(everyTarget(targets).flatMap(({ resources }) => resources)).map(briefImage)
  return [joinNames(revisions.map(code), 2), joinNames(images.map(code), 3)].filter(Boolean).join(' with ')
}

/** For `status`: a row for each image, with its version in each place, or with one place in each target. A row whose versions differ is marked. */
export function whatRunsWhere(targets: readonly TargetReport[]): string {
  const places = uniq(targets.map(({ place }) => place))
  const columns =
    places.length > 1
      ? places.map((place) => ({ title: place ?? '', own: targets.filter((it) => it.place === place) }))
      : targets.map((it) => ({ title: it.name, own: [it] }))
  const runs = columns.map(({ title, own }) => ({
    title,
    images: imagesIn(everyTarget(own).flatMap(({ resources }) => resources)),
  }))
  const names = uniq(runs.flatMap(({ images }) => images.map(imageName)))
    .sort()
    .slice(0, MOST_IMAGES)
  const isWide = columns.length <= MOST_COLUMNS
  const rows = names.map((name) => {
    const versions = runs.map(({ title, images }) => ({
      title,
      version: images
        .filter((it) => imageName(it) === name)
        .map((it) => code(short(it.slice(name.length + 1) || 'latest')))
        .join(', '),
    }))
    const groups = Object.entries(
      groupBy(
        versions.filter(({ version }) => version),
        ({ version }) => version,
      ),
    )
    const listed = groups.map(
      ([version, all]) =>
        `${version} in ${joinNames(
          all.map(({ title }) => code(title)),
          8,
        )}`,
    )
    const label =
      code(name) +
      (groups.length > 1 || versions.some(({ version }) => version.includes(', ')) ? ' ⚠️&nbsp;differs' : '')
    return cells([label, ...(isWide ? versions.map(({ version }) => version) : [listed.join('<br>')])])
  })
  return table(['Image', ...(isWide ? columns.map(({ title }) => code(title)) : ['Runs as'])], rows)
}
