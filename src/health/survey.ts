import { joinNames } from '../base/text.js'
import { keyOf, type KubeObject, type Ref } from '../model/objects.js'
import type { Diagnosis, ResourceReport } from '../model/report.js'
import type { BlindSpot, CanaryView } from './canary/canary.js'
import type { ResourceCondition } from './condition.js'
import type { Pods } from './rules/pods.js'

export interface Finding extends Omit<ResourceCondition, 'is'> {
  ref: Ref
  is: ResourceCondition['is'] | 'unreadable' | 'ignored'
  object?: KubeObject
  hasStatus?: boolean
  isGone?: boolean
  /** A claim that stays unbound until a pod uses it. */
  awaitsConsumer?: boolean
  /** Judged by `health-rules`, whatever a controller says of it. */
  hasUserRule?: boolean
  /** What a soak that is due lacks, and whether the user asked for that soak. */
  unsoaked?: { needs: string; isRequired: boolean }
  /** The Canary or Rollout that it is judged through, and the workload that holds the pod template. */
  canary?: Pick<CanaryView, 'controller' | 'workload' | 'isObserved' | 'wasRetried'>
  blindSpot?: BlindSpot
  images?: string[]
  pods?: Pods
  diagnosis?: Diagnosis[]
}

/** The condition of every tracked resource at one moment. */
export class Survey {
  constructor(
    private readonly findings: ReadonlyMap<string, Finding>,
    readonly url?: string,
    /** Reads again what is failing, with its pods and their logs. */
    readonly recheck: () => Promise<unknown> = () => Promise.resolve(),
  ) {}

  get all(): Finding[] {
    return [...this.findings.values()]
  }

  of(ref: Ref): Finding | undefined {
    return this.findings.get(keyOf(ref))
  }

  only(counts: (finding: Finding) => boolean): Survey {
    return new Survey(
      new Map([...this.findings].filter(([, finding]) => counts(finding))),
      this.url,
      this.recheck,
    )
  }

  /** With what is known of further resources, or better of these. */
  with(more: readonly Finding[]): Survey {
    const added = more.map(
      (finding) => [keyOf(finding.ref), { ...this.of(finding.ref), ...finding }] as const,
    )
    return new Survey(new Map([...this.findings, ...added]), this.url, this.recheck)
  }

  that(is: Finding['is']): Finding[] {
    return this.all.filter((finding) => finding.is === is)
  }

  get unreadableKinds(): string {
    return joinNames([...new Set(this.that('unreadable').map(({ ref }) => ref.kind))])
  }

  /** Adds live health to a row. What the row says of a failed or skipped action stays. */
  fill(row: ResourceReport): ResourceReport {
    const finding = this.of(row)
    if (!finding) return row
    const { health, images = row.images, diagnosis } = finding
    const keepsMessage = row.message && (row.action === 'skipped' || (row.action === 'failed' && !diagnosis))
    const message = keepsMessage ? row.message : (finding.message ?? row.message)
    return {
      ...row,
      health: health === 'unknown' ? (row.health ?? health) : (health ?? row.health),
      message,
      images,
      diagnosis,
    }
  }
}
