import { hasStatus } from '../clients/http/api-error.js'
import { Feed, type ObjectSource } from '../clients/kube/feed.js'
import { requiresSoak } from '../model/goal.js'
import { imagesOf } from '../model/images.js'
import { CANARY, deploysOthers, isKind } from '../model/kinds.js'
import { annotationOf, keyOf, type KubeObject, type Ref } from '../model/objects.js'
import { matchesAny } from '../model/patterns.js'
import type { Diagnosis } from '../model/report.js'
import { Canaries, isCanaryKind, unreadableCanary } from './canary/canaries.js'
import { sayingEachCanaryOnce } from './canary/rows.js'
import { classify } from './condition.js'
import { Evidence } from './diagnosis/evidence.js'
import { PodWatch, type PodsSeen } from './diagnosis/pod-watch.js'
import { runsPods } from './diagnosis/troubles.js'
import { healthy, progressing, type Health } from './health.js'
import type { ResourceReader, Watcher } from './resource-reader.js'
import {
  assess,
  hasBuiltInRule,
  isCustom,
  mayHaveHealth,
  reportsGeneration,
  runsToCompletion,
  UNBOUND,
} from './rules/assess.js'
import { podsOf } from './rules/pods.js'
import { Survey, type Finding } from './survey.js'
import { mayGiveUrl, urlOf } from './url.js'

/** Lets a controller's judgement replace the rules' own. */
export type Judge = (ref: Ref, own: Health | undefined, object?: KubeObject) => Health | undefined

interface Subject {
  ref: Ref
  feed?: Feed<KubeObject, ObjectSource>
  access: 'reading' | 'read' | 'denied'
  trackedAt: number
  uid?: string
  expectsStatus?: boolean
  /** Its spec has just changed, and its status cannot tell whether it is about the new one. */
  mayShowOldStatus?: boolean
  diagnosis: (() => Diagnosis)[]
}

interface Look {
  isFinal: boolean
  judge?: Judge
  /** The Canaries and Rollouts among the subjects. */
  canaries: KubeObject[]
}

/** Most rollouts are done before events could add anything. */
const EVENTS_AFTER_MS = 1_000
/** How long a custom resource's controller gets to react, where nothing shows that it has. */
const FIRST_STATUS_MS = 5_000
const NO_PODS: PodsSeen = { troubles: [], isWhole: true }
const NO_CANARY = { view: undefined, blindSpot: undefined }
const UNUSED_CLAIM = 'not awaited: it is bound only when a pod first uses it (WaitForFirstConsumer)'
const NOT_JUDGED =
  'not judged: its status says nothing that is known here, and "health-rules" has no rule for it'

/** Keeps the health of live resources current, for every engine. */
export class HealthMonitor {
  readonly #subjects = new Map<string, Subject>()
  readonly #pods?: PodWatch
  readonly #evidence?: Evidence
  readonly #canaries?: Canaries
  #busy = false

  /** Without a reader, every resource is unreadable. */
  constructor(
    private readonly task: Watcher,
    private readonly reader: ResourceReader | undefined,
  ) {
    this.#pods = reader && new PodWatch(task, reader)
    this.#evidence = reader && new Evidence(task, reader)
    this.#canaries = reader && this.#pods && new Canaries(task, reader, this.#pods)
  }

  /** `written` is the answer to a write over `before`, which saves a read. Tracking again changes nothing else. */
  track(ref: Ref, written?: KubeObject, before?: KubeObject): void {
    const subject = this.#subjects.get(keyOf(ref)) ?? this.#add(ref, written !== undefined)
    if (written) subject?.feed?.accept(written)
    if (written) this.#canaries?.forget()
    if (subject && written && before && !hasBuiltInRule(ref) && !reportsGeneration(written))
      subject.mayShowOldStatus = written.metadata.generation !== before.metadata.generation
  }

  /** Watches before the object exists, so that one that deletes itself on finishing is seen to finish. */
  async expect(ref: Ref): Promise<void> {
    await (this.#subjects.get(keyOf(ref)) ?? this.#add(ref, true))?.feed?.follow(true)
  }

  /** Stops tracking everything else. */
  keepOnly(refs: readonly Ref[]): void {
    const kept = new Set(refs.map(keyOf))
    for (const key of this.#subjects.keys()) if (!kept.has(key)) this.#subjects.delete(key)
  }

  /** Green needs a read that began after the apply: the watch may still show the old, healthy object. */
  async reread(): Promise<void> {
    this.#canaries?.forget()
    const readable = [...this.#subjects.values()].filter(({ access }) => access !== 'denied')
    await Promise.all(readable.map((subject) => this.#read(subject)))
  }

  /** `status` gets no second look, so it waits for this one to be whole. */
  survey(judge?: Judge): Promise<Survey> {
    return this.task.settings.role === 'inspect'
      ? this.#wholeSurvey(judge)
      : Promise.resolve(this.#survey(judge))
  }

  /** For a failure that a controller has reported, which the watches may have yet to show. */
  async diagnose(judge?: Judge): Promise<Survey> {
    await Promise.all([this.reread(), this.#pods?.relist()])
    return this.#wholeSurvey(judge)
  }

  /** Waits until everything that has been asked for is read, logs included. */
  async #wholeSurvey(judge?: Judge): Promise<Survey> {
    await this.task.wakeup.until(() => this.#survey(judge, true) && !this.#busy)
    await this.#evidence?.arrived()
    return this.#survey(judge)
  }

  #add(ref: Ref, isWritten: boolean): Subject | undefined {
    const { task, reader } = this
    const isIgnored = matchesAny(task.goal.ignoreResources, ref)
    const isJudged = task.userRules(ref) ?? (mayHaveHealth(ref) && !deploysOthers(ref))
    if (!isJudged && !isIgnored) return undefined
    const feed = reader && (!isIgnored || mayGiveUrl(ref)) ? new Feed(reader, ref, task.wakeup) : undefined
    const access = !feed ? 'denied' : isWritten ? 'read' : 'reading'
    const subject: Subject = { ref, feed, access, trackedAt: task.clock.now(), diagnosis: [] }
    this.#subjects.set(keyOf(ref), subject)
    if (access === 'reading') task.wakeup.background(this.#read(subject))
    if (reader && feed && !hasBuiltInRule(ref)) {
      subject.expectsStatus = true
      // The read asks the same, and deals with a failure.
      const finding = reader.hasStatus(ref).catch(() => undefined)
      task.wakeup.background(finding.then((hasStatus) => (subject.expectsStatus = hasStatus)))
    }
    return subject
  }

  async #read(subject: Subject): Promise<void> {
    try {
      await subject.feed?.reread()
      subject.access = 'read'
    } catch (error) {
      if (!hasStatus(error, 403) && !this.reader?.isRemote) throw error
      // Another cluster that this runner cannot reach is no worse than one it has no context for.
      subject.access = 'denied'
    }
  }

  #survey(judge?: Judge, isFinal = false): Survey {
    this.#busy = false
    const subjects = [...this.#subjects]
    const canaries = subjects.flatMap(([, { ref, feed }]) => (isCanaryKind(ref) && feed?.current) || [])
    const look = { isFinal, judge, canaries }
    const findings = sayingEachCanaryOnce(new Map(subjects.map(([key, it]) => [key, this.#find(it, look)])))
    const recheck = async (): Promise<Survey> => {
      const failing = subjects.flatMap(([key, it]) => (findings.get(key)?.is.startsWith('fail') ? it : []))
      const namespaces = failing.map(({ ref }) => ref.namespace)
      const reads = failing.map((it) => this.#read(it))
      await Promise.all([...reads, this.#canaries?.reread(), this.#pods?.relist(namespaces)])
      return this.#wholeSurvey(judge)
    }
    return new Survey(findings, urlOf(subjects.flatMap(([, { feed }]) => feed?.current ?? [])), recheck)
  }

  #find(subject: Subject, { isFinal, judge, canaries }: Look): Finding {
    const { goal, wakeup, target } = this.task
    const { ref, feed, access } = subject
    if (access === 'reading') return this.#unread(ref)
    if (matchesAny(goal.ignoreResources, ref)) return ignored(ref, 'ignored by "ignore-resources"')
    if (!feed || access === 'denied') return this.#unreadable(ref)
    const object = feed.current
    // A hook's earlier run says nothing about this one.
    if (object && object.metadata.uid !== subject.uid)
      Object.assign(subject, { uid: object.metadata.uid, diagnosis: [] })
    const isTarget = keyOf(ref) === keyOf(target)
    if (annotationOf(object, 'argocd.argoproj.io/ignore-healthcheck') === 'true' && !isTarget)
      return ignored(ref, 'ignored by its ignore-healthcheck annotation')

    const hasUserRule = this.task.userRules(ref) !== undefined
    const canary = (object && !hasUserRule && this.#canaries?.look(object, canaries)) || {}
    if (canary === 'unread') return { ...this.#unread(ref), object }
    // Most workloads have no canary, so their pods are looked at while the search for one goes on.
    const { view, blindSpot } = canary === 'searching' ? NO_CANARY : canary
    if (view?.health.status === 'unknown') return { ...this.#unreadable(ref), blindSpot }
    const own = view?.health ?? this.#ownHealth(subject, feed)
    // Argo CD and Flux go by a canary's phase, which may be about an earlier revision.
    const health = judge && !view && !(hasUserRule && object) ? judge(ref, own, object) : own
    // A custom resource that reads Ready may simply not have been noticed by its controller yet.
    const mayChange =
      runsPods(ref) ||
      hasUserRule ||
      (isCustom(ref) && (subject.expectsStatus || object?.status !== undefined))
    if (mayChange || (health && health.status !== 'healthy')) this.#follow(feed)
    if (object && !isTarget && !hasUserRule && health === UNBOUND) {
      const awaitsConsumer = this.#pods?.awaitsConsumer(object)
      if (awaitsConsumer === undefined)
        return { ...this.#unread(ref), health: health.status, message: health.message }
      if (awaitsConsumer) return { ...ignored(ref, UNUSED_CLAIM), awaitsConsumer }
    }
    const running = view ? view.running : runsPods(ref) && object
    const pods = running ? this.#podsOf(subject, running, health, isFinal) : NO_PODS
    const analysis = view?.job ? this.#podsOf(subject, view.job, assess(view.job), isFinal) : NO_PODS
    if (!pods || !analysis || canary === 'searching') return this.#unread(ref)

    const isOverruled = hasUserRule && health?.status === 'healthy'
    const troubles = pods.troubles.filter(
      ({ severity }) => !isOverruled || severity === 'soaking' || severity === 'certain',
    )
    const condition = classify({ health, causes: troubles, retriesItself: runsToCompletion(ref) })
    for (const { changesAt } of troubles) if (changesAt) wakeup.ringAt(changesAt)
    // An analysis may allow for failed Jobs, so their troubles explain a verdict and decide none.
    const shown = [...troubles, ...analysis.troubles].filter(
      ({ cause }) => cause !== 'starting' && cause !== 'soak',
    )
    // A failed hook keeps its diagnosis after its pods are deleted.
    const keepsDiagnosis = shown.length === 0 && condition.is !== 'fine' && (runsToCompletion(ref) || !object)
    if (!keepsDiagnosis)
      subject.diagnosis =
        condition.is === 'fine' ? [] : shown.flatMap((it) => this.#evidence?.collect(keyOf(ref), it) ?? [])
    const diagnosis = subject.diagnosis.map((read) => read())
    const message =
      keepsDiagnosis && diagnosis[0] ? `${diagnosis[0].summary}; ${condition.message}` : condition.message
    const specified = view ? view.workload : feed.last
    const images = specified && imagesOf(specified)
    return {
      ref,
      ...condition,
      object,
      hasStatus: object?.status !== undefined,
      isGone: !object,
      hasUserRule,
      unsoaked: pods.soakNeeds ? { needs: pods.soakNeeds, isRequired: goal.soak !== 'auto' } : undefined,
      message: !health && object ? NOT_JUDGED : message,
      images: images?.length ? images : undefined,
      pods: view ? view.serving && podsOf(view.serving) : feed.last && podsOf(feed.last),
      canary: view,
      blindSpot,
      diagnosis: diagnosis.length > 0 ? diagnosis : undefined,
    }
  }

  #unread(ref: Ref): Finding {
    this.#busy = true
    return { ref, is: 'awaited' }
  }

  #unreadable(ref: Ref): Finding {
    const finding = { ref, is: 'unreadable', health: 'unknown' } as const
    if (isKind(ref, CANARY)) return { ...finding, blindSpot: unreadableCanary(ref) }
    if (!runsPods(ref)) return finding
    const needs = this.reader
      ? `"get", "list" and "watch" on the workloads, ReplicaSets, pods and events in ${ref.namespace}`
      : 'a kubeconfig context for the cluster of the workloads'
    this.task.warnIfRed(`With ${needs}, a failure would show its cause.`)
    const isRequired = !runsToCompletion(ref) && requiresSoak(this.task.goal)
    return { ...finding, unsoaked: isRequired ? { needs, isRequired } : undefined }
  }

  #ownHealth(subject: Subject, { current, last }: Feed<KubeObject, ObjectSource>): Health | undefined {
    const { ref, trackedAt, expectsStatus, mayShowOldStatus } = subject
    const rule = this.task.userRules(ref)
    if (!current) {
      if (last && !rule && this.reader?.hasCompleted?.(last)) return healthy('completed')
      const outcome = last && runsToCompletion(ref) ? assess(last, rule) : undefined
      return outcome?.status === 'healthy' || outcome?.certain
        ? outcome
        : { status: 'missing', message: 'it does not exist' }
    }
    const isNew = trackedAt - Date.parse(current.metadata.creationTimestamp ?? '') < FIRST_STATUS_MS
    const health = assess(current, rule)
    const isDoubtful = (expectsStatus && isNew && !current.status) || (mayShowOldStatus && health)
    const isEarly = isDoubtful && !this.task.wakeup.reached(trackedAt + FIRST_STATUS_MS)
    return isEarly ? progressing('its controller has not reported yet') : health
  }

  #follow(feed: Feed<KubeObject, ObjectSource>): void {
    if (!feed.isFollowing && this.task.settings.role !== 'inspect')
      this.task.wakeup.background(feed.follow(true))
  }

  #podsOf(
    { trackedAt }: Subject,
    object: KubeObject,
    health: Health | undefined,
    isFinal: boolean,
  ): PodsSeen | undefined {
    const isHealthy = health?.status === 'healthy'
    const wantsEvents = !isHealthy && (isFinal || this.task.wakeup.reached(trackedAt + EVENTS_AFTER_MS))
    const pods = this.#pods?.look(object, isHealthy, wantsEvents)
    this.#busy ||= !pods?.isWhole
    return pods
  }
}

function ignored(ref: Ref, message: string): Finding {
  return { ref, is: 'ignored', message }
}
