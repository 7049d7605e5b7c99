import { Refusal, Verbatim } from '../base/errors.js'
import { isAbsent } from '../clients/kube/absent.js'
import { goalOfChild } from '../model/goal.js'
import { familyOf } from '../model/kinds.js'
import { identityOf, keyOf, keyOfAddress, type Address } from '../model/objects.js'
import { worstOf, type ResourceReport, type Verdict } from '../model/report.js'
import type { Edge } from '../target/target.js'
import type { ChildOptions, Work } from '../target/task.js'
import { pending, proved, refuted } from '../verdict/check.js'
import type { Stage } from '../verdict/prove.js'
import { childRow, placed } from './child-rows.js'
import { workFor } from './drivers.js'
import type { Assignment, TargetRun } from './target-run.js'

const NO_ACCESS =
  'it lives in a cluster that "kubeconfig" has no context for. Add one, or set "recursive: false".'
const UNREACHABLE: Work = { start: () => Promise.reject(new Refusal(NO_ACCESS, 'unknown')) }
const ALL_PROVED = 'its members and children are proved'

interface Parent extends Pick<TargetRun, 'assignment' | 'address'> {
  /** Ends the parent's work with this error. */
  stop(reason: Refusal): void
  spawn(assignment: Assignment): TargetRun
  wake(): void
}

/** The members and children of one target. */
export class Children {
  readonly #runs = new Map<string, { run: TargetRun; edge: Edge }>()
  /** The step's own targets that one of these waits for, as it is the same object. */
  readonly #twins: TargetRun[] = []

  constructor(private readonly parent: Parent) {}

  get all(): TargetRun[] {
    return [...this.#runs.values()].map(({ run }) => run)
  }

  /** Without the members that are targets of the step too, and so run by themselves. */
  get own(): TargetRun[] {
    return this.all.filter((run) => !this.parent.assignment.targets.includes(run))
  }

  follow(edge: Edge, options: ChildOptions): Promise<Verdict> | undefined {
    const key = keyOf(edge.address)
    const known = this.#runs.get(key)?.run
    const run = known ?? this.#start(edge, options)
    if (!run) return undefined
    const ready = run.ready.then((verdict) => fromAbove(run, verdict))
    if (known) return ready
    this.#runs.set(key, { run, edge })
    const stopsParent = edge.role === 'member' ? options.isStaged : !options.isAwaited
    void ready.then(({ result, message }) => {
      if (stopsParent && (result === 'failed' || result === 'blocked'))
        this.parent.stop(new Verbatim(message, result))
      else this.parent.wake()
    })
    void run.done.then(() => this.parent.wake())
    return ready
  }

  /** Holds once all have got this far, and none is red. `ready` is their own part of the goal, and `done` the whole. */
  stage(until: 'ready' | 'done'): Stage {
    return async () => {
      const { all } = this
      // `status` gets no second look, so it waits within this one.
      if (this.parent.assignment.settings.role === 'inspect') await Promise.all(all.map((run) => run[until]))
      const verdicts = all.flatMap((run) => {
        const verdict = run.verdictWhen(until)
        return verdict ? fromAbove(run, verdict) : []
      })
      if (verdicts.length < all.length) return [pending(ALL_PROVED, 'its children', { isUnlisted: true })]
      const worst = worstOf(verdicts.map((it) => it.result))
      const red = verdicts.find((it) => it.result === worst && worst !== 'succeeded')
      const result = worst === 'failed' || worst === 'blocked' ? worst : 'unknown'
      if (red) return [refuted(ALL_PROVED, red.message, { result, isVerbatim: true, isUnlisted: true })]
      return [
        proved(ALL_PROVED, { isUnlisted: true, isPause: verdicts.some((it) => it.proved === 'paused') }),
      ]
    }
  }

  /** A member has no row of its own, unless in a diff, where the row is about its object and not its verdict. */
  fillRows(rows: ResourceReport[]): ResourceReport[] {
    if (this.#runs.size === 0) return rows
    return rows.map((row) => {
      const { run, edge } = this.#runs.get(keyOf(row)) ?? {}
      const verdict = edge?.role === 'child' && (run?.verdictWhen('done') ?? run?.verdictWhen('ready'))
      return verdict ? childRow(row, verdict, run?.exemption === 'suspended') : row
    })
  }

  waitsFor(address: Address): boolean {
    return [...this.all, ...this.#twins].some(
      (it) => isSame(it.address, address) || it.children.waitsFor(address),
    )
  }

  #start(
    { role, address, cluster }: Edge,
    { commits = [], work, isStaged }: ChildOptions,
  ): TargetRun | undefined {
    const { parent } = this
    const { assignment } = parent
    const { goal, settings, targets } = assignment
    const ancestors = [parent.address, ...assignment.ancestors]
    if (ancestors.some((it) => isSame(it, address))) return undefined
    const twin = targets.find((it) => isSame(it.address, address))
    if (twin?.children.waitsFor(parent.address)) return undefined
    const isPeer = role === 'member' && !isStaged
    if (twin && isPeer) return twin

    const isInspected = settings.role === 'inspect'
    const isReached = cluster && (!isAbsent(cluster) || familyOf(address) === 'argo')
    const own = !isReached
      ? UNREACHABLE
      : (work ?? workFor(isInspected ? { is: 'status' } : { is: 'wait', hardRefresh: false }))
    if (twin) this.#twins.push(twin)
    return parent.spawn({
      ...assignment,
      ref: identityOf(address),
      cluster: cluster ?? assignment.cluster,
      // A child that is also a target is judged after its own sync, and anew: this parent may have changed it since.
      work: twin ? { start: (task) => twin.ready.then(() => own.start(task)) } : own,
      goal: role === 'member' ? { ...goal, commits } : goalOfChild(goal, commits),
      settings: isPeer || isInspected ? settings : { ...settings, role: 'await' },
      inFleet: true,
      isChild: role === 'child' || assignment.isChild,
      ancestors,
    })
  }
}

function isSame(a: Address, b: Address): boolean {
  return keyOfAddress(a) === keyOfAddress(b)
}

function fromAbove(run: TargetRun, verdict: Verdict): Verdict {
  return { ...verdict, message: placed(run.label, run.red ? run.report().message : verdict.message) }
}
