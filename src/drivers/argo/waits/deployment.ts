import { partition, uniqBy } from 'es-toolkit/array'
import { sleep } from '../../../base/clock.js'
import { latestOf } from '../../../health/healthy-since.js'
import type { Survey } from '../../../health/survey.js'
import { awaitsHealth, type GoalPart } from '../../../model/goal.js'
import { appliersOf } from '../../../model/marks/owners.js'
import { keyOf, type Ref } from '../../../model/objects.js'
import { isSelected } from '../../../model/patterns.js'
import { succeeded } from '../../../model/report.js'
import { short } from '../../../model/revisions.js'
import { isOpen, pending, proved, refuted } from '../../../verdict/check.js'
import { stage, type Outcome, type Stage } from '../../../verdict/prove.js'
import { resourcesHealthy } from '../../../verdict/resources.js'
import { isAccepted, revisionCheck } from '../../../verdict/revision.js'
import { patienceOf } from '../api.js'
import {
  commitsOf,
  isOfSpec,
  refTo,
  resourcesOf,
  sameSources,
  sourcesIn,
  sourcesOf,
  tipOf,
  type Application,
  type Deployed,
  type OperationState,
  type Source,
} from '../application.js'
import { firstOfLatest, isInSync, outOfSync, sameRevisions } from '../comparison.js'
import { asFinding, NO_CULPRITS, tracer } from '../culprits.js'
import {
  comparedSince,
  healthyToArgoCd,
  matchesGit,
  nothingLeftOver,
  unaltered,
  type DeploymentSeen,
} from '../gates/deployment.js'
import { endedOrAtPause } from '../gates/pause.js'
import { beforeArgoCd, byArgoCd, knownChecks, type HasCheck } from '../judge.js'
import {
  describeOperation,
  hasEnded,
  isSelective,
  keyOfState,
  lastAttempt,
  resultsOf,
  revisionsOfState,
} from '../operation-memory.js'
import { noteOutcomeOf } from '../outcome-note.js'
import { overridesLive } from '../overrides.js'
import { matchPins, type Pins } from '../pins.js'
import { ownRender } from '../renders.js'
import { publishRows } from '../rows.js'
import type { WatchedApp } from '../watched-app.js'
import { failureOf } from './operation.js'

export const HEALTH_GATES = [
  resourcesHealthy,
  endedOrAtPause,
  unaltered,
  comparedSince,
  matchesGit,
  healthyToArgoCd,
]

/** A read-only wait has only the comparisons that the controller makes by itself. */
const UNASKED_MS = 1_000
const NEXT_SECOND_MS = 250
const UNDISTURBED = 'no other operation has taken its place'

/** What must hold of revisions that were applied, with health that was assessed after that. `pins` are the goal's. */
export async function deploymentToProve(
  app: WatchedApp,
  deployed: Deployed,
  pins: Pins = [],
): Promise<Outcome> {
  const { task, label } = app
  if (deployed.operation && !hasEnded(deployed.operation) && task.goal.level !== 'paused')
    return succeeded(`${label}: the sync has started, and "wait" is none.`)
  const hasPins = task.goal.revisions.length > 0
  const match =
    deployed.match ?? (hasPins ? await matchPins(task, app.now, pins, deployed.revisions) : undefined)
  const watch = new DeploymentWatch(app, { ...deployed, match })
  const health = awaitsHealth(task.goal)
    ? [app.isReconciled, watch.isUndisturbed, stage(watch.observe, HEALTH_GATES)]
    : []
  const last = stage(
    async () => ({ ...watch.state, survey: await app.monitor.survey() }),
    [overridesLive, nothingLeftOver],
  )
  const renders = await ownRender(app, deployed.revisions)
  return {
    stages: [() => [...(deployed.hooks ?? []), ...renders], watch.isApplied, ...health, last],
    commits: () => commitsOf(app.now, deployed.revisions),
    appliedAt: () => latestOf([firstOfLatest(app.now)?.deployedAt]),
    // Where its resources cannot be read, only a new comparison shows a change to them.
    reread: () => Promise.all([app.monitor.reread(), app.feed.reread().then(app.refreshIfAllowed)]),
    say(state) {
      const quiet = !watch.shown && task.settings.role === 'deploy' ? ' (no changes)' : ''
      return `${label} is ${state} at ${short(app.show(watch.deployed.revisions))}${quiet}.`
    },
  }
}

/** Observes what was deployed, or what another operation has acceptably put in its place. */
export class DeploymentWatch {
  /** The operation that the rows are about. */
  shown?: OperationState
  #operationKey?: string
  #sources: Source[] = []
  #wasCompared = false
  #hasCheck?: Promise<HasCheck>
  readonly #trace: ReturnType<typeof tracer>

  constructor(
    private readonly app: WatchedApp,
    public deployed: Deployed,
  ) {
    this.#trace = tracer(app)
    this.#adopt(deployed)
  }

  get state(): Pick<DeploymentSeen, 'app' | 'label' | 'goal' | 'settings' | 'deployed'> {
    return {
      app: this.app.now,
      label: this.app.label,
      goal: this.app.task.goal,
      settings: this.app.task.settings,
      deployed: this.deployed,
    }
  }

  readonly isApplied: Stage = () => {
    const { match, revisions } = this.deployed
    const pinned =
      match && match.is !== 'same'
        ? [revisionCheck(match, { label: this.app.label, where: 'it', arrival: 'over' })]
        : []
    const proves: GoalPart[] = match?.is === 'same' ? ['applied', 'revision'] : ['applied']
    return [...pinned, proved(`${short(this.app.show(revisions))} is synced`, { proves })]
  }

  readonly isUndisturbed: Stage = async () => {
    const { app, deployed } = this
    const { now, label } = app
    const [own, current] = [deployed.operation, now.status?.operationState]
    const isStillOwn = own && current && !hasEnded(current) && keyOfState(own) === keyOfState(current)
    if (now.operation && !now.operation.sync?.dryRun && !isStillOwn)
      return [pending(UNDISTURBED, `${describeOperation(now.operation)} to end`)]
    const operation = lastAttempt(now)
    if (!operation || keyOfState(operation) === this.#operationKey) return []
    const revisions = revisionsOfState(operation)
    const match = await matchPins(app.task, now, deployed.revisions, revisions)
    const otherwise = `${describeOperation(operation.operation)} replaced ${short(match.wanted)} with ${short(match.observed)}.`
    if (deployed.isRollback && match.is !== 'same') return [refuted(UNDISTURBED, otherwise)]
    if (!isAccepted(match)) return [revisionCheck(match, { label, where: 'it', arrival: 'over', otherwise })]
    if (this.#isSubstitute(operation)) {
      const why = `${describeOperation(operation.operation)} synced it with other sources or overrides, so what is live is not what was deployed.`
      return [refuted(UNDISTURBED, why)]
    }
    if (operation.phase !== 'Succeeded') return failureOf(app, operation)
    const isSame = match.is === 'same'
    if (!isSame) app.written.forget()
    this.#adopt(
      {
        ...deployed,
        source: undefined,
        revisions,
        operation,
        match: isSame ? deployed.match : match,
        differedBefore: !isSame,
      },
      isSame ? this.shown : undefined,
    )
    return this.isApplied()
  }

  readonly observe = async (): Promise<DeploymentSeen> => {
    const { app, deployed } = this
    const { task, monitor } = app
    const hasCheck = await (this.#hasCheck ??= this.#readAnew())
    const { now } = app
    const isComparable = this.#isComparable
    const inSync = isComparable && isInSync(now, task.goal)
    // Auto-sync starts only from a comparison that differs.
    const differedBefore = deployed.differedBefore ?? deployed.operation?.operation.initiatedBy?.automated
    const isFresh = this.#wasCompared || (inSync && Boolean(differedBefore))
    // The comparison after the operation may list resources that the one before did not.
    const { resources, known } = this.#track()
    const judge = isFresh && inSync ? byArgoCd(now, hasCheck) : isFresh ? undefined : beforeArgoCd
    const survey = await monitor.survey((ref, own) =>
      own?.status === 'missing' && !known.has(keyOf(ref)) ? undefined : judge ? judge(ref, own) : own,
    )
    app.written.noteFrom(survey)
    const culprits = isFresh ? await this.#trace(now, resources, survey) : NO_CULPRITS
    publishRows(app, this.shown, survey.with(culprits.found.map(asFinding)))
    task.noteDeployed(survey)
    if (isFresh && !isComparable && survey.unreadableKinds && (await this.#tipHoldsTheSame(now))) {
      app.written.forget()
      this.#adopt({ revisions: tipOf(now), match: deployed.match })
      return this.observe()
    }
    const { server, name } = now.spec.destination
    const access = app.reader
      ? `permission to read ${survey.unreadableKinds} and pods`
      : `a kubeconfig context for ${server ?? name}`
    const refresh = { name: 'compare', send: app.refreshIfAllowed, afterMs: patienceOf(task) }
    return {
      ...this.state,
      app: now,
      resources,
      survey,
      written: await app.written.observe(isFresh ? this.#unvouched(resources, known, survey) : []),
      culprits,
      isComparable,
      isFresh,
      access,
      refresh,
      barrier: () => this.#passBarrier(),
    }
  }

  /** What stands between a healthy survey and green, and has no comparison by Argo CD to speak for it. */
  #unvouched(resources: Ref[], known: Set<string>, survey: Survey): Ref[] {
    const { now, task, written } = this.app
    const present = survey.only(({ isGone }) => !isGone)
    if (resourcesHealthy({ survey: present }).some(isOpen)) return []
    const differing = new Set(outOfSync(now, task.goal).map(keyOf))
    // Its comparison trails the cluster.
    const isInDoubt = (ref: Ref): boolean => differing.has(keyOf(ref)) || written.hasMoved(ref, survey)
    return resources.filter((ref) => known.has(keyOf(ref)) && (!this.#isComparable || isInDoubt(ref)))
  }

  /** Only a wait for what another controller configures has no sources of its own to insist on. */
  #isSubstitute({ operation, syncResult }: OperationState): boolean {
    const { task, now } = this.app
    if (operation.sync?.manifests?.length) return true
    const isConfigured = appliersOf(now).length > 0
    const mayChange = now.spec.sourceHydrator || (isConfigured && task.settings.role === 'await')
    return (
      !mayChange && sourcesIn(syncResult).length > 0 && !sameSources(this.#sources, sourcesIn(syncResult))
    )
  }

  #adopt(deployed: Deployed, shown?: OperationState): void {
    const { app } = this
    const { operation, revisions } = (this.deployed = deployed)
    const isNew = operation !== undefined && !app.predatesRun(operation)
    const known = operation ?? app.now.status?.operationState
    this.#operationKey = known && hasEnded(known) ? keyOfState(known) : undefined
    const synced = sourcesIn(deployed.source ?? operation?.syncResult)
    this.#sources = synced.length > 0 ? synced : sourcesOf(app.now)
    this.#wasCompared = !isNew
    this.#hasCheck = undefined
    this.shown = shown ?? (isNew ? operation : undefined)
    app.task.publish({ revision: app.show(revisions) })
    noteOutcomeOf(app, operation?.syncResult ?? { revisions, sources: sourcesOf(app.now) })
    const { resources, known: live } = this.#resources
    app.followChildren(
      resources.filter((ref) => live.has(keyOf(ref))),
      revisions,
    )
    publishRows(app, this.shown)
  }

  get #isComparable(): boolean {
    const { revisions, operation, source } = this.deployed
    return (
      isOfSpec(this.app.now, source ?? operation?.syncResult) && sameRevisions(revisions, tipOf(this.app.now))
    )
  }

  /** Argo CD lists the resources of the tip. Behind it, only those that are in sync or were applied are `known` to belong. */
  get #resources(): { resources: Ref[]; known: Set<string> } {
    const { now, task } = this.app
    const results = resultsOf(now, this.deployed.operation).filter((it) => !it.hookType)
    const [applied, dropped] = partition(results, ({ status }) => status === 'Synced').map((part) =>
      part.map(({ ref }) => ref),
    )
    const gone = new Set(dropped?.map(keyOf))
    const listed = resourcesOf(now).filter((it) => !it.requiresPruning && !gone.has(keyOf(refTo(it))))
    const isComparable = this.#isComparable
    const certain = [
      ...listed.filter((it) => isComparable || it.status === 'Synced').map(refTo),
      ...(applied ?? []),
    ]
    const isWhole = this.deployed.operation && !isSelective(this.deployed.operation)
    const all = uniqBy(isWhole ? certain : [...listed.map(refTo), ...certain], keyOf)
    return {
      resources: all.filter((ref) => isSelected(task.goal.resources, ref)),
      known: new Set(certain.map(keyOf)),
    }
  }

  #track(): { resources: Ref[]; known: Set<string> } {
    const { resources, known } = this.#resources
    for (const ref of resources) this.app.monitor.track(ref)
    this.app.followChildren(
      resources.filter((ref) => known.has(keyOf(ref))),
      this.deployed.revisions,
    )
    return { resources, known }
  }

  async #readAnew(): Promise<HasCheck> {
    const { monitor, argo, now } = this.app
    monitor.keepOnly(this.#resources.resources)
    const rereading = monitor.reread()
    const [hasCheck] = await Promise.all([knownChecks(argo, now, this.#track().resources), rereading])
    return hasCheck
  }

  async #passBarrier(): Promise<void> {
    const { app, deployed } = this
    const { clock, signal } = app.task
    // Times are whole seconds, so only a later one proves a later comparison. Live objects need no such proof.
    const isTooEarly = async (): Promise<boolean> =>
      (app.now.status?.reconciledAt ?? '') <= (deployed.operation?.finishedAt ?? '') &&
      app.now.status?.sync?.status !== 'Unknown' &&
      Boolean((await app.monitor.survey()).unreadableKinds)
    let isAllowed: boolean
    while ((isAllowed = await app.refreshIfAllowed()) && (await isTooEarly()))
      await sleep(clock, NEXT_SECOND_MS, signal)
    if (!isAllowed) await sleep(clock, UNASKED_MS, signal)
    if (deployed === this.deployed) this.#wasCompared = true
  }

  /** A later commit that changed no manifests moved the comparison on, and nothing else. */
  async #tipHoldsTheSame(now: Application): Promise<boolean> {
    const { task, first } = this.app
    const mayHave =
      !this.deployed.isRollback && isInSync(now, task.goal) && !sameRevisions(tipOf(first), tipOf(now))
    return mayHave && (await matchPins(task, now, this.deployed.revisions, tipOf(now))).is === 'contained'
  }
}
