import { memoize } from 'es-toolkit/function'
import { abortable } from '../../base/clock.js'
import { messageOf } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import { driftedFields } from '../../diff/drift.js'
import { setsOverride } from '../../model/goal.js'
import { describe, refOf, versionOf, type KubeObject } from '../../model/objects.js'
import { short } from '../../model/revisions.js'
import type { Reach } from '../../target/task.js'
import { revisionsIn, sourcesIn, sourcesOf, type Application, type Source } from './application.js'
import type { Wait } from '../../verdict/prove.js'
import { liveRevisions, sameRevisions } from './comparison.js'
import { generatedPaths } from './owners.js'
import { sourceOfApplication } from './source.js'
import {
  describeOverride,
  isSame,
  overridesIn,
  overridesOn,
  pathOf,
  sourcesWithout,
  type Override,
} from './standing-overrides.js'
import type { WatchedApp } from './watched-app.js'

/** Keeps the report's overrides current. */
export async function watchOverrides(app: WatchedApp): Promise<void> {
  const { task } = app
  const standing = await standingOverrides(app)
  app.feed.observe((version) => {
    const overrides = standing(versionOf(version) > versionOf(app.now) ? version : app.now).map(
      describeOverride,
    )
    task.publish({ overrides: overrides.length > 0 ? overrides : undefined })
  })
}

/** After the verdict, warns of any override that hides a change in Git. */
export function warnLaterOfHiddenChanges(app: WatchedApp): void {
  const { task } = app
  if (task.goal.level === 'none') return
  task.onVerdict(async ({ proved }, after) => {
    if (proved === 'nothing') return
    const standing = await abortable(standingOverrides(app), after.signal).catch(() => undefined)
    const old = standing?.(app.now).filter((override) => !setsOverride(task.goal.overrides, override))
    await warnOfHiddenChanges(app, old ?? [], after)
  })
}

/** Without those that the Application's set has generated. */
async function standingOverrides(app: WatchedApp): Promise<(now: Application) => Override[]> {
  const isGenerated = overridesOn(app.now).length > 0 ? await generatedPaths(app) : () => false
  return (now) => overridesOn(now).filter(({ kind }) => !isGenerated(pathOf(now, kind)))
}

/** Argo CD renders only with the overrides, so what Git says without them is rendered here. */
async function warnOfHiddenChanges(
  app: WatchedApp,
  overrides: Override[],
  task: Reach & Wait,
): Promise<void> {
  const { now, first, label } = app
  const live = liveRevisions(now, task.goal)
  const render = memoize((parts: Source[]) => task.renderer.render({ ...sourceOfApplication(now), parts }), {
    getCacheKey: (parts) => JSON.stringify(parts),
  })
  const at = (sources: Source[], revisions: string[]): Promise<KubeObject[]> =>
    render(sources.map((source, index) => ({ ...source, targetRevision: revisions[index] })))

  const examine = async (override: Override): Promise<void> => {
    const since = firstDeployedAt(now, override)
    if (since.length !== live.length || sameRevisions(since, live)) return
    const [spec, bare] = [sourcesOf(now), sourcesWithout(now, [override])]
    const [was, is, bareWas, bareIs] = await Promise.all([
      at(spec, since),
      at(spec, live),
      at(bare, since),
      at(bare, live),
    ])
    const [shown, outranked] = [differences(was, is), differences(bareIs, is)]
    const hidden = [...differences(bareIs, bareWas)].filter(
      ([field]) => !shown.has(field) && outranked.has(field),
    )
    const fields = hidden.map(([field, value]) =>
      override.kind === 'image' && value ? `${field} to ${value}` : field,
    )
    if (hidden.length > 0)
      task.warn(
        `${label}: its override of ${describeOverride(override)} hides a change in Git, which since ${short(app.show(since))} has changed ${joinNames(fields, 3)}. "unset: ${override.kind} ${override.name}" removes it.`,
      )
  }
  await abortable(Promise.all(overrides.map(examine)), task.signal).catch((error: unknown) => {
    const hadNoEffect =
      app.memory.differed.size === 0 && !sameRevisions(liveRevisions(first, task.goal), live)
    const why = task.signal.aborted ? 'rendering took too long.' : messageOf(error)
    if (hadNoEffect)
      task.warn(
        `${label}: ${short(app.show(live))} changed no object, and its overrides (${joinNames(overrides.map(describeOverride))}) may be why. "unset" removes them. This run could not tell: ${why}`,
      )
  })
}

/** The revisions that were deployed when the override was new, as far as the history goes back. */
function firstDeployedAt({ status }: Application, override: Override): string[] {
  const history = status?.history ?? []
  const without = history.findLastIndex(
    (entry) => !overridesIn(sourcesIn(entry)).some((it) => isSame(it, override)),
  )
  return revisionsIn(history[without + 1])
}

/** The fields in which two renders differ, each with its value in the first. */
function differences(a: KubeObject[], b: KubeObject[]): Map<string, string | undefined> {
  const named = (objects: KubeObject[]): Map<string, KubeObject> =>
    new Map(objects.map((it) => [describe(refOf(it)), it]))
  const [ours, theirs] = [named(a), named(b)]
  return new Map(
    [...new Set([...ours.keys(), ...theirs.keys()])].flatMap((name): [string, string | undefined][] => {
      const [one, other] = [ours.get(name), theirs.get(name)]
      if (!one || !other) return [[name, undefined]]
      return [
        ...driftedFields(other, one).map(({ path, live }): [string, string | undefined] => [
          `${path} of ${name}`,
          live,
        ]),
        ...driftedFields(one, other).map(({ path, inGit }): [string, string] => [
          `${path} of ${name}`,
          inGit,
        ]),
      ]
    }),
  )
}
