import { uniq } from 'es-toolkit/array'
import { once } from 'es-toolkit/function'
import { pick } from 'es-toolkit/object'
import { Refusal } from '../../base/errors.js'
import type { Finding } from '../../health/survey.js'
import { goalOfChild, ownPartOf } from '../../model/goal.js'
import { runsImage, sameName } from '../../model/images.js'
import type { TargetInput } from '../../model/inputs.js'
import { describe, keyOf, type KubeObject } from '../../model/objects.js'
import { matchesAny } from '../../model/patterns.js'
import type { ResourceReport } from '../../model/report.js'
import type { Request } from '../../model/request.js'
import type { Services } from '../../run/run.js'
import type { TargetRun } from '../../run/target-run.js'
import type { Task } from '../../target/task.js'
import { inspect } from '../inspect.js'
import { ageGate } from './healthy-for.js'

const ONLY_HEALTHY = '"images-from" promotes only what is healthy and at rest.'

/** What the target of `images-from` has. */
export interface LiveImages {
  label: string
  /** Those that have run there. */
  tried: string[]
  /** The others, each with the reason. */
  untried: Map<string, string>
  /** For `healthy-for`: throws unless it has been healthy on these for long enough. */
  refuseIfYoung?: (images: readonly string[]) => void
}

interface Use {
  image: string
  isHook: boolean
  /** Why this use shows nothing about the image. */
  doubt?: string
}

/** The target has to pass `status`. */
export async function imagesLiveIn(
  { imagesFrom: target, healthyFor }: { imagesFrom: TargetInput; healthyFor?: number },
  { selection, goal, settings }: Request,
  services: Services,
): Promise<LiveImages> {
  const { report, targets, reach } = await inspect(
    {
      settings,
      selection: {
        ...pick(selection, ['kind', 'namespace']),
        targets: [target],
        waves: [],
        isRelease: false,
      },
    },
    { ...ownPartOf(goalOfChild(goal, [])), level: 'healthy', soak: 'auto' },
    services,
  )
  const [source] = report.targets
  if (report.result !== 'succeeded' || !source || !reach)
    throw new Refusal(`${ONLY_HEALTHY} ${report.message}`, report.result === 'failed' ? 'failed' : 'blocked')

  const runs = targets.flatMap(({ family }) => family)
  const uses = (await Promise.all(runs.map((run) => usesIn(reach, run)))).flat()
  const lasting = uses.filter(({ isHook }) => !isHook)
  // A hook's image is that of the last sync that ran it, which a workload may have left behind.
  const counted = uses.filter(
    ({ image, isHook }) => !isHook || !lasting.some((it) => sameName(it.image, image)),
  )
  const tried = uniq(counted.filter(({ doubt }) => !doubt).map(({ image }) => image))
  const untried = counted.flatMap(({ image, doubt }) =>
    doubt && !tried.includes(image) ? [[image, doubt] as const] : [],
  )
  const label = describe(source)
  const refuseIfYoung = healthyFor ? await ageGate(reach, runs, label, healthyFor) : undefined
  return { label, tried, untried: new Map(untried), refuseIfYoung }
}

/** For each target by itself, since namesakes in two clusters are two workloads. */
async function usesIn(reach: Task, run: TargetRun): Promise<Use[]> {
  const findings = new Map((await run.findings())?.map((it) => [keyOf(it.ref), it]))
  const mixed = [...findings.values()].find(({ pods }) => pods === 'mixed')
  if (mixed)
    throw new Refusal(`${ONLY_HEALTHY} ${describe(mixed.ref)} keeps pods of an earlier spec.`, 'blocked')

  const imagesOfPods = once(async () => {
    const { ref, cluster } = run.assignment
    const task = reach.beside(ref, cluster)
    return (await (await task.drivers.ofController(ref)).read(task))?.imagesOfPods ?? []
  })
  const doubtOf = async (row: ResourceReport, image: string): Promise<string | undefined> => {
    const finding = findings.get(keyOf(row))
    if (matchesAny(reach.goal.ignoreResources, row)) return `"ignore-resources" leaves ${describe(row)} out`
    if (finding?.pods === 'none') return `${describe(row)} has no pods`
    const lack = row.hook ? undefined : lackOfProof(row, finding)
    return lack && !(await imagesOfPods()).some((it) => runsImage(image, it) !== false) ? lack : undefined
  }
  const rows = run.report().resources.filter(({ action }) => action !== 'pruned')
  return Promise.all(
    rows.flatMap((row) =>
      (row.images ?? []).map(async (image) => ({
        image,
        isHook: Boolean(row.hook),
        doubt: await doubtOf(row, image),
      })),
    ),
  )
}

function lackOfProof(row: ResourceReport, finding: Finding | undefined): string | undefined {
  const notRun = `nothing shows that ${describe(row)} has run it`
  if (!finding?.object || finding.health === 'suspended') return notRun
  return row.kind === 'CronJob' && !hasSucceededAsItIs(finding.object) ? notRun : undefined
}

/** Whether a CronJob's last Job was started after the last write to its spec, and has succeeded. */
function hasSucceededAsItIs({ metadata, status }: KubeObject): boolean {
  const { lastScheduleTime = '', lastSuccessfulTime = '' } = (status ?? {}) as Record<
    string,
    string | undefined
  >
  const writes = metadata.managedFields?.filter(({ subresource }) => !subresource) ?? []
  return (
    writes.length > 0 &&
    writes.every(({ time = '' }) => time < lastScheduleTime) &&
    lastScheduleTime <= lastSuccessfulTime
  )
}
