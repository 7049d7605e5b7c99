import { Refusal } from '../../base/errors.js'
import type { Task } from '../task.js'
import type { Link } from './link.js'
import type { Phase } from './phase.js'

export interface Hold {
  held: Link
  dependencies: readonly Link[]
  /** What those on the same source must reach too. */
  revision?: string
  /** A dependency's failure may be older than this run, so it counts only once it has lasted from here. */
  since: number
}

/** The dependencies that Flux still holds an object for. Throws once one has failed for good. */
export function awaitedDependencies(
  task: Task,
  { held, dependencies, revision, since }: Hold,
): { dependency: Link; phase: Exclude<Phase, { is: 'ready' }> }[] {
  const source = JSON.stringify(held.object.spec.sourceRef)
  return dependencies.flatMap((dependency) => {
    dependency.requireActive()
    const sharesSource =
      source !== undefined &&
      JSON.stringify(dependency.object.spec.sourceRef) === source &&
      dependency.ref.namespace === held.ref.namespace
    const phase = dependency.phase(sharesSource ? revision : undefined)
    if (phase.is === 'failed' && task.wakeup.reached(since + task.request.grace))
      throw new Refusal(`${held.label} depends on ${dependency.label}: ${phase.why}`)
    return phase.is === 'ready' ? [] : { dependency, phase }
  })
}
