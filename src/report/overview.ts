import { imageName } from '../model/images.js'
import { describe } from '../model/objects.js'
import { everyTarget, type HealthStatus, type ResourceReport, type TargetReport } from '../model/report.js'
import { short } from '../model/revisions.js'

/** One target's line in a fleet. */
export interface OverviewLine {
  target: TargetReport
  /** How many parents it has. */
  depth: number
  isRollback: boolean
  health?: HealthStatus
  images: string[]
  /** What keeps it from following Git. */
  marks: string[]
}

const WORST_FIRST: HealthStatus[] = ['degraded', 'missing', 'unknown', 'progressing', 'suspended', 'healthy']

export function redFirst(targets: readonly TargetReport[]): TargetReport[] {
  return targets.toSorted((a, b) => Number(a.result === 'succeeded') - Number(b.result === 'succeeded'))
}

/** Failures first, and children under their parents. */
export function overviewOf(targets: readonly TargetReport[]): OverviewLine[] {
  const named = new Map(targets.map((target) => [describe(target), target.result]))
  const lines = (target: TargetReport, depth: number, isRollback = false): OverviewLine[] => [
    {
      target,
      depth,
      isRollback,
      health: healthOf(target),
      images: imagesIn(target.resources),
      marks: marksOf(target),
    },
    // One that is a target too has a line of its own, which is enough unless it fared otherwise here.
    ...redFirst(target.children)
      .filter((child) => named.get(describe(child)) !== child.result)
      .flatMap((child) => lines(child, depth + 1)),
    ...(target.rollback ? lines(target.rollback, depth + 1, true) : []),
  ]
  return redFirst(targets).flatMap((target) => lines(target, 0))
}

/** The resources of all targets. A child that is a target too reports its own twice, and they count once. */
export function everyRow(targets: readonly TargetReport[]): ResourceReport[] {
  const firstOf = new Map<string, TargetReport>()
  return everyTarget(targets).flatMap((target) => {
    const first = firstOf.get(describe(target))
    if (!first) firstOf.set(describe(target), target)
    const said = new Set(first?.resources.map((row) => JSON.stringify(row)))
    return first ? target.resources.filter((row) => !said.has(JSON.stringify(row))) : target.resources
  })
}

/** Its message, without the name that its line begins with already. */
export function noteOn(target: TargetReport): string {
  const name = `${describe(target)}: `
  return target.message.startsWith(name) ? target.message.slice(name.length) : target.message
}

function healthOf({ proved, result, resources }: TargetReport): HealthStatus | undefined {
  if (proved === 'healthy' && result === 'succeeded') return 'healthy'
  const seen = new Set(resources.filter(({ hook }) => !hook).map(({ health }) => health))
  return WORST_FIRST.find((health) => seen.has(health))
}

/** Of what runs, not of hooks. */
export function imagesIn(rows: readonly ResourceReport[]): string[] {
  return [...new Set(rows.flatMap((row) => (row.hook || row.action === 'pruned' ? [] : (row.images ?? []))))]
}

function marksOf({ suspension, overrides = [] }: TargetReport): string[] {
  return [suspension && 'suspended', overrides.length > 0 && 'overridden'].flatMap((mark) => mark || [])
}

/** Without the registry and folders that a fleet's images share, and with digests and commits cut short. */
export function briefImage(image: string): string {
  return short(image.slice(imageName(image).lastIndexOf('/') + 1))
}
