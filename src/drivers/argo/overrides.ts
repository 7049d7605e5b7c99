import { uniq } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import type { Survey } from '../../health/survey.js'
import { awaitsHealth, hasOverrides, setsOverride, type Goal, type Overrides } from '../../model/goal.js'
import { concerns, imageName, runsImage } from '../../model/images.js'
import type { ImageOverride } from '../../model/inputs.js'
import { proved, refuted, type Gate } from '../../verdict/check.js'
import {
  isMultiSource,
  sameSources,
  sourcesIn,
  sourcesOf,
  type Application,
  type Pinned,
  type Source,
} from './application.js'
import { comparesSpec, isInSync } from './comparison.js'
import { refuseIfReverted } from './owners.js'
import {
  describeOverride,
  hasName,
  isSame,
  overridesOn,
  pathOf,
  replacedBy,
  sourcesWithout,
  type Override,
} from './standing-overrides.js'
import type { WatchedApp } from './watched-app.js'

export async function checkOverrides(app: WatchedApp): Promise<void> {
  const { overrides } = app.task.goal
  if (app.now.spec.sourceHydrator)
    throw new Refusal('a hydrated Application takes no "images", "parameters" or "unset". Commit the change.')
  const kinds = [
    ...(overrides.images.length > 0 ? (['image'] as const) : []),
    ...(overrides.parameters.size > 0 ? (['parameter'] as const) : []),
    ...toRemove(app.now, overrides).map(({ kind }) => kind),
  ]
  for (const path of uniq(kinds.map((kind) => pathOf(app.now, kind)))) await refuseIfReverted(app, path)
}

function toRemove(app: Application, overrides: Overrides): Override[] {
  const isNamed = (override: Override): boolean =>
    overrides.unset.some((it) => it === 'all' || hasName(override, it))
  return overridesOn(app).filter((override) => isNamed(override) && !setsOverride(overrides, override))
}

/** Only a warning, so that a job can be run again. */
function warnOfAbsent({ task, now, label }: WatchedApp): void {
  const standing = overridesOn(now)
  const known = joinNames(standing.map(({ kind, name }) => `${kind} ${name}`)) || 'none'
  for (const it of task.goal.overrides.unset)
    if (it !== 'all' && !standing.some((override) => hasName(override, it)))
      task.warn(
        `${label}: "unset" names the ${it.kind} ${it.name}, which is no override of it. It has ${known}.`,
      )
}

/** By Argo CD's last comparison, so a sync asks this only after its refresh. */
export function refuseUnfitOverrides({ now, task }: WatchedApp): void {
  const { overrides } = task.goal
  const known = imagesIn(now)
  // Only an Application that is in sync is known to run every image that Git names.
  if (known.length > 0 && isInSync(now, task.goal)) {
    const names = known.map(imageName)
    const idle = overrides.images.find(
      ({ name, image }) => !names.includes(name) && !names.includes(imageName(image)),
    )
    if (idle) throw new Refusal(matchesNothing(idle, known))
  }
  for (const it of overrides.images) {
    const spared = it.from && known.find((image) => imageName(image) === it.name && !concerns(it, image))
    if (spared)
      throw new Refusal(
        `an override goes by an image's name, so it would replace ${spared} as well as ${it.from}. Set "write-back".`,
      )
  }
  // Throws if no source takes them.
  overridden(now, overrides)
}

/** As `argocd app set` does. `onWrite` learns how to take it back. */
export async function writeOverrides(
  app: WatchedApp,
  onWrite: (before: Pinned, after: Pinned) => void,
): Promise<void> {
  const { overrides } = app.task.goal
  if (!hasOverrides(overrides)) return
  refuseUnfitOverrides(app)
  warnOfAbsent(app)
  const earlier = app.now
  let changed = false
  await app.feed.update(() => {
    const before = sourcesOf(app.now)
    const after = overridden(app.now, overrides)
    if (sameSources(before, after)) return undefined
    const asSpec = (sources: Source[]): Pinned =>
      isMultiSource(app.now) ? { sources } : { source: sources[0] }
    onWrite(asSpec(before), asSpec(after))
    changed = true
    return { spec: asSpec(after) }
  })
  if (!changed) return
  app.task.publish({ changed })
  await app.refresh()
  const fresh = overridesOn(app.now).filter(
    (it) => setsOverride(overrides, it) && !overridesOn(earlier).some((old) => isSame(old, it)),
  )
  // Auto-sync may have been quick enough to apply them already.
  const wasSynced =
    app.now.operation ?? app.now.status?.history?.at(-1)?.id !== earlier.status?.history?.at(-1)?.id
  if (fresh.length > 0 && !wasSynced && app.now.status?.sync?.status === 'Synced' && comparesSpec(app.now))
    app.task.warn(
      `${app.label}: setting ${joinNames(fresh.map(describeOverride))} changed no object. Is the name right? It stays in the spec and outranks Git, until "unset" removes it.`,
    )
}

function appliedImages({ status }: Application): string[] {
  return (status?.operationState?.syncResult?.resources ?? []).flatMap(({ images = [] }) => images)
}

function imagesIn(app: Application): string[] {
  return [...(app.status?.summary?.images ?? []), ...appliedImages(app)]
}

function overridden(app: Application, overrides: Overrides): Source[] {
  const { images, parameters } = overrides
  const sources = sourcesWithout(app, toRemove(app, overrides))
  if (images.length > 0) {
    for (const source of sourcesOfType(app, sources, 'Kustomize', 'images')) {
      const kept = (source.kustomize?.images ?? []).filter(
        (old) => !images.some(({ name }) => name === replacedBy(old)),
      )
      const entries = images.map(({ name, image }) =>
        name === imageName(image) ? image : `${name}=${image}`,
      )
      source.kustomize = {
        ...source.kustomize,
        images: inOrderOf(source.kustomize?.images, [...kept, ...entries]),
      }
    }
  }
  if (parameters.size > 0) {
    const [source, another] = sourcesOfType(app, sources, 'Helm', 'parameters')
    if (!source || another)
      throw new Refusal('it has several Helm sources, so "parameters" is ambiguous. Set the values in Git.')
    const merged = new Map((source.helm?.parameters ?? []).map((parameter) => [parameter.name, parameter]))
    for (const [name, value] of parameters) merged.set(name, { ...merged.get(name), name, value })
    source.helm = { ...source.helm, parameters: [...merged.values()] }
  }
  return sources
}

/** Setting the same images again must not count as a change. */
function inOrderOf(old: string[] = [], entries: string[]): string[] {
  return [
    ...old.filter((entry) => entries.includes(entry)),
    ...entries.filter((entry) => !old.includes(entry)),
  ]
}

function sourcesOfType(
  app: Application,
  sources: Source[],
  type: 'Kustomize' | 'Helm',
  input: string,
): Source[] {
  const types = (isMultiSource(app) ? app.status?.sourceTypes : [app.status?.sourceType]) ?? []
  const declares = (source: Source): boolean =>
    Boolean(type === 'Helm' ? (source.chart ?? source.helm) : source.kustomize)
  const matching = sources.filter((source, index) => types[index] === type || declares(source))
  if (matching.length > 0) return matching
  throw new Refusal(
    `"${input}" needs a ${type} source, and this Application has ${types.filter(Boolean).join(' and ') || 'none that renders'}.`,
  )
}

/** The verdict must be about the new values. */
export const overridesLive: Gate<{ app: Application; goal: Goal; survey: Survey }> = ({
  app,
  goal,
  survey,
}) => {
  const { overrides } = goal
  if (!hasOverrides(overrides) || goal.level === 'none') return []
  const what = "this run's overrides are live"
  const { status } = app
  const deployed = [
    status?.operationState?.syncResult,
    isInSync(app, goal) ? status?.sync?.comparedTo : undefined,
  ]
  if (!deployed.some((pinned) => sameSources(sourcesIn(pinned), overridden(app, overrides))))
    return [
      refuted(
        what,
        'what is live lacks this run\'s "images", "parameters" or "unset": something else changed its source, or a later commit was left in place.',
      ),
    ]
  const known = [...survey.that('fine').flatMap(({ images = [] }) => images), ...imagesIn(app)]
  const idle = overrides.images.find(({ image }) => !known.some((it) => runsImage(image, it, [image])))
  const canTell = goal.resources.length === 0 && (awaitsHealth(goal) ? known : appliedImages(app)).length > 0
  return [
    idle && canTell
      ? refuted(what, `${matchesNothing(idle, known)} The override stays in its spec.`)
      : proved(what, { proves: ['overrides'] }),
  ]
}

function matchesNothing({ name }: ImageOverride, known: string[]): string {
  return `"images" names ${name}, which matches no image. It runs ${joinNames(uniq(known.map(imageName)))}.`
}
