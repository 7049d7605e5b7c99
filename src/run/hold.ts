import { abortable } from '../base/clock.js'
import type { Finding } from '../health/survey.js'
import { ownPartOf, type Goal } from '../model/goal.js'
import { everyTarget, type Verdict } from '../model/report.js'
import type { Task } from '../target/task.js'
import { imagesKept } from '../verdict/images.js'
import { aside, type Provable, type Stage } from '../verdict/prove.js'
import { jointChecks, type JointGoal } from './joint-goal.js'
import { Interruption } from './run.js'
import type { TargetRun } from './target-run.js'
import { datedWorkloads, sinceAll } from './time-healthy.js'
import type { WaveWatch } from './wave-watch.js'

/** A target's proof of its own part of the goal, and what it takes to repeat it. */
interface Proof {
  provable: Provable
  own: Verdict
  task: Task
  /** For one that bakes, or that a later wave rests on. */
  watch: WaveWatch | undefined
  deployed: () => readonly Finding[]
  stagesUntil: (moment: 'ready' | 'done') => Stage[]
  prove: (provable: Provable, goal: Goal, stages: readonly Stage[]) => Promise<Verdict>
}

/** Takes a target from its own proof to its last look. Where the step ends before that, `own` stands. */
export async function hold(target: TargetRun, joint: JointGoal, proof: Proof): Promise<Verdict> {
  const { provable, own, task, watch } = proof
  const { goal, isChild } = target.assignment
  const watched = watch && (await keepWatch(target, joint, watch, proof))
  if (watched) return watched

  // The deadline does not end this wait: a target that is live must not time out, and be undone, for a slower one.
  const all = await joint.outcome
  if (all.is === 'refuted' && all.blames(target)) return { ...all.red, proved: 'applied' }
  if (all.is !== 'tried') return own
  const { verification } = all
  if (verification && verification.result !== 'succeeded') {
    if (isChild || !all.verified?.has(target)) return own
    const message = `${target.label} is ${own.proved === 'paused' ? own.proved : 'healthy'}, but ${verification.message}`
    return { result: verification.result, proved: own.proved, message }
  }
  if (verification) await abortable(provable.reread(), task.signal)
  const passed = verification && !isChild ? ` ${verification.message}` : ''
  const together: Stage = async () => [
    ...imagesKept({ expected: goal.images, findings: (await target.findings()) ?? [] }),
    ...jointChecks(all),
  ]
  const stages = [...proof.stagesUntil('done'), together]
  return proof.prove({ ...provable, say: (level) => provable.say(level) + passed }, goal, stages)
}

/** Proves it over and over until the joint goal is settled. Gives a verdict if it ends before that. */
async function keepWatch(
  target: TargetRun,
  joint: JointGoal,
  watch: WaveWatch,
  proof: Proof,
): Promise<Verdict | undefined> {
  const { provable, own, task } = proof
  const { goal, bake } = target.assignment
  void joint.outcome.then(() => watch.release())
  try {
    const since = bake > 0 ? await healthyBefore(target, proof) : undefined
    const stages = [watch.stageOver(proof.stagesUntil('ready'), provable, since)]
    const verdict = await proof.prove(provable, ownPartOf(goal), stages)
    return verdict.result === 'succeeded' ? undefined : verdict
  } catch (error) {
    if (!task.signal.aborted || !watch.isSteady) throw error
    watch.close()
    // The step's end may have struck its `verify`, which only the joint goal can tell.
    return task.signal.reason instanceof Interruption ? undefined : own
  }
}

/** What this step has not changed may have baked already, under an earlier run. */
async function healthyBefore(
  target: TargetRun,
  { provable, task, deployed }: Proof,
): Promise<number | undefined> {
  if (everyTarget([target.report()]).some(({ changed }) => changed)) return undefined
  const workloads = await datedWorkloads(aside(task), deployed())
  const appliedAt = provable.exemption ? 0 : provable.appliedAt?.()
  return sinceAll([appliedAt, ...workloads.map(({ since }) => since)])
}
