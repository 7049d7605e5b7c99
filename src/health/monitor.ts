import { compact, uniq } from 'es-toolkit/array'
import { hasStatus } from '../http/api-error.js'
import { Feed, type ObjectSource } from '../kube/feed.js'
import { deploysOthers } from '../model/kinds.js'
import { annotationOf, imagesOf, keyOf, type KubeObject, type Ref } from '../model/objects.js'
import { matchesAny } from '../model/patterns.js'
import type { Diagnosis } from '../model/report.js'
import { classify } from './condition.js'
import { Evidence } from './diagnosis/evidence.js'
import { runsPods, troublesOf, usesReplicaSets, type Trouble } from './diagnosis/troubles.js'
import { progressing, type Health } from './health.js'
import type { ResourceReader, SurroundingsWatch, Watcher } from './resource-reader.js'
import {
  assess,
  hasBuiltInRule,
  isCustom,
  mayHaveHealth,
  reportsGeneration,
  runsToCompletion,
} from './rules/assess.js'
import { Survey, type Finding } from './survey.js'
import { urlOf } from './url.js'

/** Lets a controller's judgement replace the rules' own. */
export type Judge = (ref: Ref, own: Health | undefined) => Health | undefined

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

/** Most rollouts are done before events could add anything. */
const EVENTS_AFTER_MS = 1_000
/** How long a custom resource's controller gets to react, where nothing shows that it has. */
const FIRST_STATUS_MS = 5_000

/** Keeps the health of live resources current, for every engine. */
export class HealthMonitor {
  readonly #subjects = new Map<string, Subject>()
  readonly #surroundings = new Map<string, SurroundingsWatch>()
  readonly #evidence?: Evidence
  #busy = false

  /** Without a reader, every resource is unreadable. */
  constructor(
    private readonly task: Watcher,
    private readonly reader: ResourceReader | undefined,
  ) {
    this.#evidence = reader && new Evidence(task, reader)
  }

  /** `written` is the answer to a write over `before`, which saves a read. Tracking again changes nothing else. */
  track(ref: Ref, written?: KubeObject, before?: KubeObject): void {
    const subject = this.#subjects.get(keyOf(ref)) ?? this.#add(ref, written !== undefined)
    if (written) subject?.feed?.accept(written)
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
    const readable = [...this.#subjects.values()].filter(({ access }) => access !== 'denied')
    await Promise.all(readable.map((subject) => this.#read(subject)))
  }

  /** `status` gets no second look, so it waits for this one to be whole. */
  survey(judge?: Judge): Promise<Survey> {
    return this.task.request.operation === 'status'
      ? this.#wholeSurvey(judge)
      : Promise.resolve(this.#survey(judge))
  }

  /** For a failure that a controller has reported, which the watches may have yet to show. */
  async diagnose(judge?: Judge): Promise<Survey> {
    await Promise.all([this.reread(), ...[...this.#surroundings.values()].map((around) => around.relist())])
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
    const isIgnored = matchesAny(task.request.ignoreResources, ref)
    if (!mayHaveHealth(ref) && !isIgnored) return undefined
    if (deploysOthers(ref) && !isIgnored) return undefined
    const feed = reader && !isIgnored ? new Feed(reader, ref, task.wakeup) : undefined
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
    const findings = new Map(subjects.map(([key, subject]) => [key, this.#find(subject, isFinal, judge)]))
    const recheck = async (): Promise<Survey> => {
      const failing = subjects.flatMap(([key, it]) => (findings.get(key)?.is.startsWith('fail') ? it : []))
      const around = compact(uniq(failing.map(({ ref }) => this.#surroundings.get(ref.namespace))))
      await Promise.all([...failing.map((it) => this.#read(it)), ...around.map((it) => it.relist())])
      return this.#wholeSurvey(judge)
    }
    return new Survey(findings, urlOf(subjects.flatMap(([, { feed }]) => feed?.current ?? [])), recheck)
  }

  #find(subject: Subject, isFinal: boolean, judge?: Judge): Finding {
    const { request, wakeup, target } = this.task
    const { ref, feed, access } = subject
    if (matchesAny(request.ignoreResources, ref))
      return { ref, is: 'ignored', message: 'ignored by "ignore-resources"' }
    if (!feed || access === 'denied') return { ref, is: 'unreadable', health: 'unknown' }
    if (access === 'reading') return this.#unread(ref)
    const object = feed.current
    // A hook's earlier run says nothing about this one.
    if (object && object.metadata.uid !== subject.uid)
      Object.assign(subject, { uid: object.metadata.uid, diagnosis: [] })
    const isTarget = keyOf(ref) === keyOf(target)
    if (annotationOf(object, 'argocd.argoproj.io/ignore-healthcheck') === 'true' && !isTarget) {
      return { ref, is: 'ignored', message: 'ignored by its ignore-healthcheck annotation' }
    }

    const own = this.#ownHealth(subject, feed)
    const health = judge ? judge(ref, own) : own
    // A custom resource that reads Ready may simply not have been noticed by its controller yet.
    const mayChange =
      runsPods(ref) || (isCustom(ref) && (subject.expectsStatus || object?.status !== undefined))
    if (mayChange || (health && health.status !== 'healthy')) this.#follow(feed)
    const troubles = object && runsPods(ref) ? this.#troubles(subject, object, health, isFinal) : []
    if (!troubles) return this.#unread(ref)

    const condition = classify({ health, causes: troubles, retriesItself: runsToCompletion(ref) })
    for (const { changesAt } of troubles) if (changesAt) wakeup.ringAt(changesAt)
    const shown = troubles.filter(({ cause }) => cause !== 'starting')
    // A failed hook keeps its diagnosis after its pods are deleted.
    const keepsDiagnosis = shown.length === 0 && condition.is !== 'fine' && (runsToCompletion(ref) || !object)
    if (!keepsDiagnosis)
      subject.diagnosis =
        condition.is === 'fine' ? [] : shown.flatMap((it) => this.#evidence?.collect(keyOf(ref), it) ?? [])
    const diagnosis = subject.diagnosis.map((read) => read())
    const message =
      keepsDiagnosis && diagnosis[0] ? `${diagnosis[0].summary}; ${condition.message}` : condition.message
    const images = feed.last && imagesOf(feed.last)
    return {
      ref,
      ...condition,
      hasStatus: object?.status !== undefined,
      isGone: !object,
      message,
      images: images?.length ? images : undefined,
      diagnosis: diagnosis.length > 0 ? diagnosis : undefined,
    }
  }

  #unread(ref: Ref): Finding {
    this.#busy = true
    return { ref, is: 'awaited' }
  }

  #ownHealth(subject: Subject, { current, last }: Feed<KubeObject, ObjectSource>): Health | undefined {
    const { ref, trackedAt, expectsStatus, mayShowOldStatus } = subject
    if (!current) {
      const outcome = last && runsToCompletion(ref) ? assess(last) : undefined
      return outcome?.status === 'healthy' || outcome?.certain
        ? outcome
        : { status: 'missing', message: 'it does not exist' }
    }
    const isNew = trackedAt - Date.parse(current.metadata.creationTimestamp ?? '') < FIRST_STATUS_MS
    const health = assess(current)
    const isDoubtful = (expectsStatus && isNew && !current.status) || (mayShowOldStatus && health)
    const isEarly = isDoubtful && !this.task.wakeup.reached(trackedAt + FIRST_STATUS_MS)
    return isEarly ? progressing('its controller has not reported yet') : health
  }

  #follow(feed: Feed<KubeObject, ObjectSource>): void {
    if (!feed.isFollowing && this.task.request.operation !== 'status')
      this.task.wakeup.background(feed.follow(true))
  }

  /** Undefined until the pods are read. */
  #troubles(
    { ref, trackedAt }: Subject,
    object: KubeObject,
    health: Health | undefined,
    isFinal: boolean,
  ): Trouble[] | undefined {
    const { reader, task } = this
    if (!reader || (runsToCompletion(ref) && health?.status === 'healthy')) return []
    const around = this.#surroundings.get(ref.namespace) ?? reader.surroundings(ref.namespace, task.wakeup)
    this.#surroundings.set(ref.namespace, around)
    if (!(usesReplicaSets(ref) ? around.open(object, 'pods', 'replicasets') : around.open(object, 'pods')))
      return undefined
    if (health?.status !== 'healthy' && (isFinal || task.wakeup.reached(trackedAt + EVENTS_AFTER_MS))) {
      if (!around.open(object, 'events')) this.#busy = true
      const denied = around.denied.join(', ')
      if (denied)
        task.warn(
          `With "list" and "watch" on ${denied} in ${ref.namespace}, a failure would show its cause, and sooner.`,
        )
    }
    // An event about a refused pod outlives the revert that made the workload whole.
    return troublesOf(object, around, task.clock.now()).filter(
      ({ pods }) => pods.length > 0 || health?.status !== 'healthy',
    )
  }
}
