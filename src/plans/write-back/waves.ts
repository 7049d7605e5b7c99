import { uniq } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import { Tips } from '../../edit/tips.js'
import type { Ref } from '../../model/objects.js'
import { spellPlace, type Place } from '../../model/places.js'
import type { IntentTo } from '../../model/request.js'
import { idOfTarget, type GitSources } from '../../target/git-sources.js'
import type { Task } from '../../target/task.js'
import { idOf } from './branch-readers.js'
import { planDeploy, refuseIdle, type ImageOrder } from './deploy.js'
import type { Draft } from './draft.js'
import type { LiveImages } from './live-images.js'
import { about, type Planner } from './plan.js'
import { orderOf, yieldingToNewer } from './planners.js'
import { sideEffectsOf } from './reach.js'
import { Readers } from './readers.js'
import type { Sender } from './sender.js'
import { surveyTargets, type Survey } from './survey.js'
import { WrittenTarget } from './written-target.js'

/** For one wave's targets, as they are read when it starts. */
export type WavePlanner = (targets: readonly WrittenTarget[]) => Planner

/**
 * Drafts and renders the commit of every wave, each on top of those before, so that what any would refuse is refused
 * before the first push. Each is drafted again when its wave starts, on the tips of that time.
 */
export async function planWaves(
  task: Task,
  waves: readonly (readonly Ref[])[],
  intent: IntentTo<'commit'>,
  { source, sender }: { source?: LiveImages; sender: Sender },
): Promise<WavePlanner[]> {
  const read = (ref: Ref): Promise<WrittenTarget> => about({ ref }, readForDeploy(task, ref, intent))
  const targets = await Promise.all(waves.map((refs) => Promise.all(refs.map(read))))
  const first = new Tips(task.renderer.tools.git)
  const whole = await orderOf(task, targets.flat(), intent, source, first)
  const search = { images: whole.images, hasPlaces: whole.places.length > 0, warn: task.warn }
  const surveys = await surveyTargets(targets.flat(), search, first)
  await refuseIdle(surveys, whole, first)
  // A window that is closed now may be open when the wave comes.
  const occasion = { isChild: false, heedsWindows: false }
  await Promise.all(
    targets.flat().flatMap(({ own }) => own.map((it) => about(it, it.refuseIfHeld(occasion)))),
  )

  const ofWaves = targets.map((own) =>
    surveys.filter(({ target }) => own.some(({ all }) => all.includes(target))),
  )
  const places = await placesByWave(task, whole.places, ofWaves, first)
  const plannerOf = (index: number): WavePlanner => {
    const wanted = new Set(ofWaves[index]?.flatMap((it) => it.wanted))
    const order = {
      ...whole,
      images: whole.images.filter((it) => wanted.has(it)),
      places: places[index] ?? [],
    }
    return (own) => async (tips) => {
      const refuseDisorder: ImageOrder['refuseDisorder'] = (drafts, readers) =>
        refuseToMoveOthers(task, { index, ofWaves, drafts, readers, tips })
      const plan = await planDeploy(task, own, { ...order, refuseDisorder }, tips)
      return { ...plan, promotedFrom: source?.label }
    }
  }
  let tips = first
  for (const [index, own] of targets.entries()) {
    const { drafts } = await sender.unlessUnsendable(plannerOf(index)(own))(tips)
    tips = tips.with(drafts.map(({ branch, commit }) => [branch, commit]))
  }
  return targets.map((_, index) => (own) => yieldingToNewer(task, plannerOf(index)(own), first))
}

/** Throws what the target's sync would refuse before its first write. */
async function readForDeploy(task: Task, ref: Ref, { sync }: IntentTo<'commit'>): Promise<WrittenTarget> {
  const target = await WrittenTarget.read(task.beside(ref))
  await (await task.drivers.for(ref)).preflight?.({ ...task.beside(ref), inFleet: true }, sync)
  return target
}

/** Each wave writes those places of `write-to` that its own targets read. */
async function placesByWave(
  task: Task,
  places: readonly Place[],
  ofWaves: readonly Survey[][],
  tips: Tips,
): Promise<Place[][]> {
  if (places.length === 0) return []
  const all = ofWaves.flat().map(({ target }) => target)
  const readers = await Readers.find(task, all, tips)
  const homes = await Promise.all(all.flatMap((it) => it.homes.map((git) => tips.checkout(git))))
  const readBy = ({ file }: Place): (string | undefined)[] =>
    homes.flatMap((files) => readers.of(files.branch, files.locate(file) ?? file).map(({ id }) => id))
  const byWave = ofWaves.map((surveys) => {
    // A release's values are read by the Kustomization that applies it.
    const own: (string | undefined)[] = surveys.flatMap(({ target }) => target.objects.map(idOf))
    return places.filter((place) => readBy(place).some((id) => own.includes(id)))
  })
  const lost = places.find((place) => !byWave.flat().includes(place))
  if (lost)
    throw new Refusal(
      `"write-to" names ${spellPlace(lost)}, but no target is known to read that file, so it belongs to no wave. Give its path from the repository's root.`,
    )
  return byWave
}

interface Drafted {
  index: number
  ofWaves: readonly Survey[][]
  drafts: readonly Draft[]
  readers: Readers
  tips: Tips
}

async function refuseToMoveOthers(
  task: Task,
  { index, ofWaves, drafts, readers, tips }: Drafted,
): Promise<void> {
  const sourcesOf = (surveys: readonly Survey[] = []): GitSources[] => surveys.map(({ target }) => target)
  const own = new Set(sourcesOf(ofWaves[index]).map(idOfTarget))
  const later = sourcesOf(ofWaves.slice(index + 1).flat())
  const ids = new Set<string | undefined>(later.map(idOfTarget).filter((id) => !own.has(id)))
  const among: Pick<Readers, 'of'> = { of: (...args) => readers.of(...args).filter(({ id }) => ids.has(id)) }
  const moved = await sideEffectsOf(task, drafts, [], among, tips)
  if (moved.length === 0) return
  const files = joinNames(uniq(drafts.flatMap((it) => it.files)))
  throw new Refusal(
    `The order of "waves" cannot hold: wave ${index + 1} changes ${files}, which a later wave reads too. ${moved.join('. ')}. Give each wave a values file or an overlay of its own, or put these targets in one wave.`,
  )
}
