import { maxBy } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { duration } from '../../base/text.js'
import { sameName } from '../../model/images.js'
import { describe } from '../../model/objects.js'
import type { TargetRun } from '../../run/target-run.js'
import { datedWorkloads, type DatedWorkload } from '../../run/time-healthy.js'
import type { Task } from '../../target/task.js'

/** `runs` are the source of `images-from` and its children, which `status` has found healthy. */
export async function ageGate(
  reach: Task,
  runs: readonly TargetRun[],
  label: string,
  healthyFor: number,
): Promise<(images: readonly string[]) => void> {
  const dating = runs.map(async (run) =>
    datedWorkloads(reach.beside(run.assignment.ref, run.assignment.cluster), (await run.findings()) ?? []),
  )
  const workloads = (await Promise.all(dating)).flat()
  const now = reach.clock.now()
  return (images) => {
    for (const image of images) refuseIfYoung(image, workloads, { label, healthyFor, now })
  }
}

export function refuseIfYoung(
  image: string,
  workloads: readonly DatedWorkload[],
  { label, healthyFor, now }: { label: string; healthyFor: number; now: number },
): void {
  const own = workloads.filter(({ finding }) => finding.images?.some((it) => sameName(it, image)))
  // A hook's image is in no workload, and is as old as the deploy that ran it.
  const youngest = maxBy(own.length > 0 ? own : [...workloads], ({ since = Infinity }) => since)
  const asked = `"healthy-for" asks for ${duration(healthyFor)}`
  if (youngest?.since === undefined) {
    const whose = youngest ? describe(youngest.finding.ref) : label
    throw new Refusal(
      `${asked}, but nothing that this run may read shows since when ${whose} has been healthy on ${image}. That takes access to the workload and its pods.`,
      'blocked',
    )
  }
  const { since, finding } = youngest
  if (now - since >= healthyFor) return
  const then = new Date(since + healthyFor).toISOString().replace(/\.\d+Z$/, 'Z')
  throw new Refusal(
    `${asked}, but ${describe(finding.ref)} of ${label} has been healthy on ${image} for only ${duration(Math.max(0, now - since))}. Run the step again from ${then}.`,
    'blocked',
  )
}
