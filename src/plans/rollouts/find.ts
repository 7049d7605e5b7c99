import { compact } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import { workloadOf } from '../../health/canary/canary.js'
import { isObserved, type Rollout } from '../../health/rules/rollout.js'
import { ownPartOf } from '../../model/goal.js'
import { imagesOf, runsImage } from '../../model/images.js'
import { isKind, ROLLOUT } from '../../model/kinds.js'
import { describe, refOf, type KubeObject, type Ref } from '../../model/objects.js'
import type { Request } from '../../model/request.js'
import type { Services } from '../../run/run.js'
import type { TargetRun } from '../../run/target-run.js'
import { straysIn, withDeclaredImages, type ImageFinding } from '../../verdict/images.js'
import { inspect } from '../inspect.js'
import { refuseForFlagger } from './flagger.js'

/** A Rollout as the step found it, which is the only version that the step may act on. */
export interface Found {
  rollout: Rollout
  /** What holds its pod template: itself, or what its `workloadRef` names. */
  workload: KubeObject
  /** Whether its status is about this version. */
  isObserved: boolean
  /** The target, member or child through which it is reached. */
  owner: { ref: Ref; cluster: Cluster }
  /** Whether it has one of the images of `expect-images`, if those are given. */
  isMeant: boolean
}

export interface Steered {
  ref: Ref
  rollouts: Found[]
}

/**
 * The Rollouts of each target. Throws unless all targets are at the step's `revision` and `expect-images`, provided
 * that any Rollout `isDue`. Where none is, a repeated step has nothing to guard, and is judged by its wait.
 */
export async function findRollouts(
  request: Request,
  images: readonly string[],
  services: Services,
  isDue: (found: Found) => boolean,
): Promise<Steered[]> {
  const { goal, operation } = request
  const own = { ...ownPartOf(goal), revisionMatch: 'exact' } as const
  const { report, targets } = await inspect(request, { ...own, level: 'none', revisions: [] }, services)
  if (report.result !== 'succeeded')
    throw new Refusal(report.message, report.result === 'failed' ? 'failed' : 'unknown')
  const looks = await Promise.all(targets.map((target) => lookInto(target, operation, images)))
  const rollouts = looks.flatMap((it) => it.rollouts)
  if (targets.length > 0 && rollouts.length === 0)
    throw new Refusal(`${joinNames(targets.map(({ label }) => label))}: there is no Rollout to ${operation}.`)
  if (!rollouts.some(isDue)) return looks

  const refuse = (why: string): never => {
    throw new Refusal(
      `Nothing was ${operation === 'abort' ? 'aborted' : 'promoted'}, since another version may be live: ${why}`,
      'blocked',
    )
  }
  const otherImages = whyNotAt(
    images,
    looks.flatMap(({ findings }) => findings),
  )
  if (otherImages) refuse(otherImages)
  if (!rollouts.some(({ isMeant }) => isMeant)) refuse('no Rollout has any of the images of "expect-images".')
  if (goal.revisions.length === 0) return looks
  // After the Rollouts were read: what a later revision has done to them by then must not pass for this one's.
  const proof = await inspect(request, { ...own, level: 'applied' }, services)
  return proof.report.result === 'succeeded' ? looks : refuse(proof.report.message)
}

async function lookInto(
  target: TargetRun,
  operation: string,
  images: readonly string[],
): Promise<Steered & { findings: ImageFinding[] }> {
  const lookAt = async (run: TargetRun): Promise<{ findings: ImageFinding[]; rollouts: Found[] }> => {
    const findings = await withDeclaredImages((await run.findings()) ?? [], images, () =>
      Promise.resolve(undefined),
    )
    return { findings, rollouts: compact(findings.map((it) => foundIn(it, run, images))) }
  }
  const looks = await Promise.all(target.family.map(lookAt))
  const findings = looks.flatMap((it) => it.findings)
  const { ref } = target.assignment
  const controllers = findings.map(({ ref, canary }) => (canary ? refOf(canary.controller) : ref))
  refuseForFlagger(ref, `operation: ${operation}`, controllers)
  return { ref, findings, rollouts: looks.flatMap((it) => it.rollouts) }
}

function foundIn(
  finding: ImageFinding,
  { assignment }: TargetRun,
  expected: readonly string[],
): Found | undefined {
  const { ref, is, object, canary, blindSpot, declared } = finding
  const controller = canary?.controller ?? object
  if (is === 'ignored' || !isKind(canary ? refOf(canary.controller) : ref, ROLLOUT)) return undefined
  const workload = canary?.workload ?? (controller && !workloadOf(controller) ? controller : undefined)
  if (!controller || !workload) {
    const why = finding.isGone
      ? 'it does not exist'
      : (blindSpot?.why ?? 'it could not be read, with its pod template')
    throw new Refusal(`${describe(ref)}: ${why}. "doctor" names the rights that this takes.`, 'unknown')
  }
  const images = imagesOf(workload)
  const isMeant =
    expected.length === 0 || expected.some((it) => images.some((image) => runsImage(it, image, declared)))
  const rollout = controller as Rollout
  return {
    rollout,
    workload,
    isObserved: canary?.isObserved ?? isObserved(rollout),
    owner: assignment,
    isMeant,
  }
}

function whyNotAt(expected: readonly string[], findings: readonly ImageFinding[]): string | undefined {
  for (const finding of findings) {
    const [stray] = straysIn(finding, expected)
    if (stray) return `${describe(finding.ref)} has ${stray}, which "expect-images" does not name.`
  }
  const has = (image: string): boolean =>
    findings.some(({ images = [], declared }) => images.some((it) => runsImage(image, it, declared)))
  const absent = expected.find((image) => !has(image))
  return absent && `no workload is known to have ${absent}.`
}
