import { joinNames } from '../base/text.js'
import { describe, keyOf, type Ref } from '../model/objects.js'
import type { Diagnosis, ResourceReport, Verdict } from '../model/report.js'
import type { Standing } from './standing.js'

export interface Finding extends Omit<Standing, 'is'> {
  ref: Ref
  is: Standing['is'] | 'unreadable' | 'ignored'
  hasStatus?: boolean
  isGone?: boolean
  images?: string[]
  diagnosis?: Diagnosis[]
}

/** The standing of every tracked resource at one moment. */
export class Survey {
  constructor(
    private readonly findings: ReadonlyMap<string, Finding>,
    readonly url?: string,
  ) {}

  of(ref: Ref): Finding | undefined {
    return this.findings.get(keyOf(ref))
  }

  only(counts: (finding: Finding) => boolean): Survey {
    return new Survey(new Map([...this.findings].filter(([, finding]) => counts(finding))), this.url)
  }

  that(is: Finding['is']): Finding[] {
    return [...this.findings.values()].filter((finding) => finding.is === is)
  }

  /** A red verdict, if one is due. */
  get failure(): Verdict | undefined {
    const finding = this.that('failed')[0] ?? this.that('blocked')[0]
    return (
      finding && {
        result: finding.is === 'failed' ? 'failed' : 'blocked',
        message: sentence(finding),
        proved: 'applied',
      }
    )
  }

  /** A verdict for `status`, which cannot wait for anything to heal or finish. */
  get unsettled(): Verdict | undefined {
    const awaited = this.that('awaited')
    const failing = awaited.find(({ health }) => health === 'degraded' || health === 'missing')
    const finding = failing ?? awaited[0]
    return (
      this.failure ??
      (finding && { result: failing ? 'failed' : 'unknown', message: sentence(finding), proved: 'applied' })
    )
  }

  get awaiting(): string[] {
    return this.that('awaited').map(
      ({ ref, health, message }) =>
        `${describe(ref)} (${health ?? 'unread'}${message ? `: ${message}` : ''})`,
    )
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

export function sentence({ ref, message }: Finding): string {
  return `${describe(ref)}: ${message}`
}
