import { compact } from 'es-toolkit/array'
import type { Inputs, OverrideName, RevisionInput } from './inputs.js'
import type { Expectation } from './revisions.js'

/** What is set on an Application, and outranks Git. */
export type Overrides = Pick<Inputs, 'images' | 'parameters' | 'unset'>

/** All that a step was asked to make live. Members inherit it whole, and children through `goalOfChild`. */
export interface Goal extends Pick<
  Inputs,
  'revisionMatch' | 'resources' | 'ignoreResources' | 'recursive' | 'soak' | 'healthRules' | 'verify'
> {
  readonly level: Inputs['wait']
  /** The input `revision`. */
  readonly revisions: readonly RevisionInput[]
  /** Of a parent, a preview or `write-back`. Each binds only what follows its branch. */
  readonly commits: readonly Expectation[]
  readonly overrides: Overrides
  /** The input `expect-images`. Like `verify`, it is about all targets together. */
  readonly images: readonly string[]
  /** The input `reset`: a Rollout that is found aborted at this revision gets another try. */
  readonly retriesAborted: boolean
}

/** `prove` gives green only if each part of the goal has a proved check. */
export type GoalPart = 'applied' | 'healthy' | 'revision' | 'overrides' | 'verify' | `image ${string}`

export const NO_OVERRIDES: Overrides = { images: [], parameters: new Map(), unset: [] }

export function partsOfGoal({ level, revisions, overrides, images, verify }: Goal): GoalPart[] {
  if (level === 'none') return []
  return compact<GoalPart | false>([
    'applied',
    awaitsHealth({ level }) && 'healthy',
    revisions.length > 0 && 'revision',
    hasOverrides(overrides) && 'overrides',
    ...images.map((image) => `image ${image}` as const),
    verify ? 'verify' : false,
  ])
}

/** A child has sources and resources of its own, so its parent's revision reaches it as `commits`. */
export function goalOfChild(goal: Goal, commits: readonly Expectation[]): Goal {
  return { ...goal, commits, revisions: [], resources: [], overrides: NO_OVERRIDES, retriesAborted: false }
}

/** What one target can prove alone. */
export function ownPartOf(goal: Goal): Goal {
  return { ...goal, images: [], verify: undefined }
}

/** To take a deploy back is to leave all that it was to bring. */
export function goalOfUndo(goal: Goal): Goal {
  return { ...ownPartOf(goal), revisions: [], overrides: NO_OVERRIDES, retriesAborted: false }
}

/** Whether it sets or removes any. */
export function hasOverrides({ images, parameters, unset }: Overrides): boolean {
  return images.length > 0 || parameters.size > 0 || unset.length > 0
}

export function setsOverride({ images, parameters }: Overrides, { kind, name }: OverrideName): boolean {
  return kind === 'image' ? images.some((it) => it.name === name) : parameters.has(name)
}

/** `paused` asks all that `healthy` does, except of a Rollout that stands at a planned pause. */
export function awaitsHealth({ level }: Pick<Goal, 'level'>): boolean {
  return level === 'healthy' || level === 'paused'
}

export function requiresSoak({ soak }: Pick<Goal, 'soak'>): boolean {
  return soak !== 'auto' && soak > 0
}
