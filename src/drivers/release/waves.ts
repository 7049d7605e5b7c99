import { compact } from 'es-toolkit/array'
import pLimit from 'p-limit'
import { sleep } from '../../base/clock.js'
import { count } from '../../base/text.js'
import { ApiError } from '../../clients/http/api-error.js'
import { MOST_REQUESTS } from '../../clients/http/api.js'
import { clusterReader } from '../../health/cluster-reader.js'
import { failed, progressing } from '../../health/health.js'
import { HealthMonitor, type Judge } from '../../health/monitor.js'
import { mayHaveHealth } from '../../health/rules/assess.js'
import { Survey } from '../../health/survey.js'
import { imagesOf } from '../../model/images.js'
import { deletePoliciesOf, type DeletePolicy } from '../../model/marks/hooks.js'
import { describe, identityOf, keyOf, type KubeObject } from '../../model/objects.js'
import { isChange, type ResourceReport, type Verdict } from '../../model/report.js'
import { awaiting } from '../../target/task.js'
import { followChildren, placementIn } from '../../target/walk.js'
import { intact } from '../../verdict/intact.js'
import { stage, tryToEstablish, type Stage } from '../../verdict/prove.js'
import { resourcesHealthy } from '../../verdict/resources.js'
import { Written } from '../../verdict/written.js'
import { stepDeployer } from './deployer.js'
import { isRecreated, type Planned } from './dry-run.js'
import { endsApply, resourcesReadable, WAVE_GATES, type WaveSeen } from './gates.js'
import { deleteHooks } from './hooks.js'
import type { ReleaseTask } from './options.js'
import { byKind } from './order.js'
import type { ReleaseRecord } from './record.js'
import { NotWritten, writeItem } from './write.js'

export interface ItemOutcome {
  uid?: string
  error?: string
  /** A hook's row as it was when the hook ended. */
  row?: ResourceReport
}

const DISCOVERY_POLL_MS = 100

/** Applies waves of items, and waits for their hooks and health. */
export class Waves {
  readonly outcomes = new Map<Planned, ItemOutcome>()
  survey = new Survey(new Map())
  /** Rows for what is being removed. */
  otherRows: ResourceReport[] = []
  readonly #monitor: HealthMonitor
  readonly #written: Written
  readonly #declaredImages: string[]
  readonly #tracked: Planned[] = []
  readonly #hookObjects = new Map<string, KubeObject>()
  readonly #runningHooks = new Map<Planned, () => void>()

  constructor(
    private readonly task: ReleaseTask,
    private readonly items: readonly Planned[],
    private readonly record: ReleaseRecord,
  ) {
    const reader = clusterReader(task.cluster)
    this.#declaredImages = items.flatMap(({ object }) => imagesOf(object))
    this.#monitor = new HealthMonitor(task, reader)
    this.#written = new Written(task, reader, stepDeployer(items.map(({ object }) => object)))
  }

  /** Gives the verdict of the first step that fails. The last step's health is awaited only under `awaitLast`. */
  async run(steps: readonly Planned[][], awaitLast: boolean): Promise<Verdict | undefined> {
    for (const step of steps) {
      const [first] = step
      if (first && this.items.length > step.length)
        this.task.log(`${first.phase} wave ${first.wave}: ${count(step.length, 'object')}`)
      await this.record.confirmHeld()
      const failure = (await this.#write(step)) ?? (await this.#await(step, awaitLast, step === steps.at(-1)))
      this.publish()
      if (failure) return failure
    }
    return undefined
  }

  /** After a failure, only the SyncFail hooks count. */
  setAside(): void {
    for (const [item, outcome] of this.outcomes) outcome.row ??= this.#rowOf(item)
    this.#tracked.length = 0
    this.#monitor.keepOnly([])
  }

  /** As in Argo CD, the policies follow the outcome of the whole apply, not the hook's own. */
  async deleteHooks(policy: DeletePolicy): Promise<void> {
    const { task } = this
    const due = [...this.outcomes].filter(
      ([item, { uid }]) =>
        item.isHook && uid && !this.#runningHooks.has(item) && deletePoliciesOf(item.object).includes(policy),
    )
    await deleteHooks(task, compact(due.map(([{ ref }]) => this.#hookObjects.get(keyOf(ref)))))
  }

  publish(): void {
    const resources = [
      ...this.items.flatMap((item) => (item.isHook && !this.outcomes.has(item) ? [] : this.#rowOf(item))),
      ...this.otherRows,
    ]
    this.task.publish({
      resources,
      url: this.survey.url,
      changed: resources.some((row) => !row.hook && isChange(row)),
    })
  }

  #rowOf(item: Planned): ResourceReport {
    const outcome = this.outcomes.get(item)
    const row = rowOf(item)
    if (!outcome) return { ...row, action: 'skipped', message: 'not reached' }
    if (outcome.error) return { ...row, action: 'failed', message: outcome.error }
    const filled = outcome.row ?? this.survey.fill({ ...row, message: undefined })
    return item.isHook && filled.health === 'degraded' ? { ...filled, action: 'failed' } : filled
  }

  async #write(step: readonly Planned[]): Promise<Verdict | undefined> {
    const limit = pLimit(MOST_REQUESTS)
    for (const group of byKind(step)) {
      awaiting(this.task, `${count(group.length, `${group[0]?.ref.kind} object`)} to be applied`)
      await Promise.all(group.map((item) => limit(() => this.#writeOne(item))))
      this.publish()
      const refused = group.find((item) => this.outcomes.get(item)?.error)
      if (refused)
        return {
          result: 'failed',
          proved: 'nothing',
          message: `${describe(refused.ref)}: ${this.outcomes.get(refused)?.error}`,
        }
    }
    return undefined
  }

  async #writeOne(item: Planned): Promise<void> {
    const { task } = this
    const { ref, object, live, isHook } = item
    try {
      await this.#awaitServed(item)
      // A hook of two phases meets its own earlier run.
      const earlierRun = isHook && isRecreated(object) ? this.#hookObjects.get(keyOf(ref)) : undefined
      const old = earlierRun ?? (item.recreate || live?.metadata.deletionTimestamp ? live : undefined)
      this.record.requireHeld()
      const applied = await writeItem(task, item, old, async () => {
        if (isHook || ref.kind === 'Job') await this.#monitor.expect(ref)
        this.record.requireHeld()
      })
      this.outcomes.set(item, { uid: applied.metadata.uid })
      if (isHook) this.#hookObjects.set(keyOf(ref), applied)
      if (isHook && mayHaveHealth(ref))
        this.#runningHooks.set(
          item,
          task.noteLeftover({ type: 'hook', ref, uid: applied.metadata.uid ?? '', owner: task.target }),
        )
      this.#monitor.track(ref, applied, live)
      this.#written.note(applied)
      this.#tracked.push(item)
    } catch (error) {
      if (!(error instanceof ApiError || error instanceof NotWritten)) throw error
      this.outcomes.set(item, {
        ...this.outcomes.get(item),
        error: task.secrets.redactMessage(error.message),
      })
    }
  }

  /** Discovery cannot be watched. */
  async #awaitServed({ ref }: Planned): Promise<void> {
    const { cluster, clock, signal, settings } = this.task
    const giveUpAt = clock.now() + Math.max(settings.grace, 10_000)
    for (let pause = DISCOVERY_POLL_MS; !(await cluster.find(ref)); pause = Math.min(pause * 2, 2_000)) {
      if (clock.now() > giveUpAt)
        throw new ApiError(404, {
          message: `the cluster does not serve ${ref.kind} in ${ref.group}/${ref.version}`,
        })
      awaiting(this.task, `the cluster to serve ${ref.kind}`)
      await sleep(clock, pause, signal)
      cluster.connection.discovery.forget(ref.group)
    }
  }

  /** Whether all that was applied is healthy. */
  get health(): Stage {
    const observe = async (): Promise<{ survey: Survey }> => {
      const seen = await this.#observe()
      this.task.noteDeployed(seen.survey, this.#declaredImages)
      return seen
    }
    return stage(observe, [resourcesHealthy, resourcesReadable])
  }

  reread(): Promise<void> {
    return this.#monitor.reread()
  }

  get intact(): Stage {
    const refs = this.items.flatMap(({ ref, isHook }) => (isHook ? [] : ref))
    return stage(() => this.#written.observe(refs), [intact])
  }

  async #await(step: readonly Planned[], awaitLast: boolean, isLast: boolean): Promise<Verdict | undefined> {
    const { task } = this
    const refs = step.flatMap(({ ref, isHook }) => (isHook ? [] : identityOf(ref)))
    const children = followChildren(task, placementIn(task.cluster), refs, {
      isAwaited: true,
      commits: task.goal.commits,
    })
    const verdicts: Verdict[] = []
    for (const child of children) task.wakeup.background(child.then((verdict) => verdicts.push(verdict)))
    const hooks = new Set(step.filter(({ isHook }) => isHook).map(({ ref }) => keyOf(ref)))
    const judge: Judge = (ref, own) => {
      if (!hooks.has(keyOf(ref))) return own
      if (own?.status === 'missing') return failed('the hook was deleted before it finished')
      return own?.status === 'suspended' ? progressing(own.message ?? 'suspended') : own
    }
    const observe = async (): Promise<WaveSeen> => {
      const { survey } = await this.#observe(judge)
      if (endsApply(step, isLast))
        task.noteDeployed(
          survey.only(({ ref }) => !hooks.has(keyOf(ref))),
          this.#declaredImages,
        )
      const counted = survey.only(({ ref }) => awaitLast || !isLast || hooks.has(keyOf(ref)))
      return { step, isLast, survey: counted, verdicts, children: children.length }
    }

    const failure = await tryToEstablish(task, [stage(observe, WAVE_GATES)])
    // A hook that has ended may be deleted, or run again in a later phase.
    if (!failure) this.#monitor.keepOnly(this.#tracked.flatMap(({ ref, isHook }) => (isHook ? [] : ref)))
    return failure
  }

  async #observe(judge?: Judge): Promise<{ survey: Survey }> {
    this.record.requireHeld()
    this.survey = await this.#monitor.survey(judge)
    this.#noteEndedHooks(this.survey)
    this.publish()
    return { survey: this.survey }
  }

  #noteEndedHooks(survey: Survey): void {
    for (const [item, ended] of this.#runningHooks) {
      const { is, certain } = survey.of(item.ref) ?? { is: 'fine' }
      const outcome = this.outcomes.get(item)
      const hasEnded = certain || !['awaited', 'retrying', 'failing', 'failed'].includes(is)
      if (!outcome || outcome.row || !hasEnded) continue
      // A failed hook's log may still be on its way.
      if (!certain) outcome.row = this.#rowOf(item)
      this.#runningHooks.delete(item)
      ended()
    }
  }
}

export function rowOf({ ref, action, message, change, wave, phase, isHook }: Planned): ResourceReport {
  return {
    ...identityOf(ref),
    action,
    message,
    ...change,
    wave: wave || undefined,
    hook: isHook ? phase : undefined,
  }
}
