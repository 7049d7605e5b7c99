import { groupBy, uniq } from 'es-toolkit/array'
import { messageOf, Refusal } from '../../base/errors.js'
import { oneLine } from '../../base/escape.js'
import { clip } from '../../base/text.js'
import type { Tips } from '../../edit/tips.js'
import { describe, keyOf, type KubeObject } from '../../model/objects.js'
import type { GitSources } from '../../target/git-sources.js'
import type { Task } from '../../target/task.js'
import { idOf, type KnownReader } from './branch-readers.js'
import type { Draft } from './draft.js'
import { about } from './plan.js'
import type { Readers } from './readers.js'
import { describeChange, keyOfChange, unaskedChanges, type Allowed } from './unasked.js'

/** A target, with the changes of images that were asked for in it. */
export interface Asked {
  target: GitSources
  /** Absent if this run cannot render it. */
  isAsked?: Allowed['isAsked']
}

/**
 * Renders the targets and all who read a file of the drafts, before and after. Gives a line for whatever differs and was
 * not asked for, and for each reader that cannot be rendered. The lines are fit for a commit's message.
 */
export async function sideEffectsOf(
  { secrets }: Pick<Task, 'secrets'>,
  drafts: readonly Draft[],
  asked: readonly Asked[],
  readers: Pick<Readers, 'of'>,
  before: Tips,
): Promise<string[]> {
  if (drafts.length === 0) return []
  const after = before.with(drafts.map(({ branch, commit }) => [branch, commit]))
  const again = before.anew()
  const commits = drafts.flatMap(({ branch, commit }) => [before.ofBranch(branch), commit])
  const ids = asked.map(({ target }) => target.objects.map(idOf))
  const releasesIn = (id: string | undefined): Set<string> =>
    new Set(asked.flatMap(({ target }, index) => (id && ids[index]?.[1] === id ? keyOf(target.ref) : [])))

  const changesIn = async (
    { render, id }: Pick<KnownReader, 'render' | 'id'>,
    isAsked?: Allowed['isAsked'],
  ): Promise<string[]> => {
    const allowed = { isAsked, commits, releases: releasesIn(id) }
    const [old, now] = await Promise.all([render(before), render(after)])
    const changes = unaskedChanges(old, now, allowed)
    if (changes.length === 0) return []
    // A chart may make values up, which then differ between any two renders.
    const madeUp = new Set(
      unaskedChanges(old, await render(again), { ...allowed, isAsked: undefined }).map(keyOfChange),
    )
    return uniq(changes.filter((it) => !madeUp.has(keyOfChange(it))).flatMap(describeChange))
  }
  const inTargets = asked.map(async ({ target, isAsked }, index) => {
    const render = async (tips: Tips): Promise<KubeObject[]> =>
      (await Promise.all(target.parts.map((it) => it.render(tips)))).flat()
    const changes = isAsked ? await about(target, changesIn({ render, id: ids[index]?.[0] }, isAsked)) : []
    return { label: describe(target.ref), changes }
  })

  const [targetIds, applierIds] = [0, 1].map((position) => new Set(ids.flatMap((it) => it[position] ?? [])))
  const others = uniq(
    drafts.flatMap(({ branch, files }) => files.flatMap((file) => readers.of(branch, file))),
  )
  const inOthers = others
    .filter(({ id = '' }) => !targetIds?.has(id))
    .map(async (reader) => {
      const changes = await changesIn(reader).catch((error: unknown) => {
        if (!(error instanceof Refusal)) throw error
        // Without its Kustomization a release is not rendered either, and that has been said.
        if (applierIds?.has(reader.id ?? '')) return []
        const why = clip(secrets.redactMessage(messageOf(error)), 300).replace(/\.$/, '')
        return [`it reads the same file, and cannot be rendered here: ${why}`]
      })
      return { label: reader.label, changes }
    })

  const moved = (await Promise.all([...inTargets, ...inOthers])).filter(({ changes }) => changes.length > 0)
  return Object.entries(groupBy(moved, ({ changes }) => changes.join(', '))).map(([changes, alike]) =>
    oneLine(secrets.redactMessage(`${uniq(alike.map(({ label }) => label)).join(', ')}: ${changes}`)),
  )
}
