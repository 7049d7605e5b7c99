import { uniq, uniqBy } from 'es-toolkit/array'
import { messageOf } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import type { Right } from '../../clients/argocd/answers.js'
import type { Applications } from '../../clients/argocd/applications.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import type { Finding, Remedy } from '../../model/checkup.js'
import type { Needs, Program, RightScope } from '../../target/needs.js'
import { ORDER, type Use } from '../../target/uses.js'
import { accessTo, grantorOf } from './rights.js'
import { Policy } from './server.js'

/** Something that decides on rights: a cluster's RBAC, Argo CD's, or GitHub. */
export interface Grantor<Right> {
  allows(right: Right): Promise<boolean>
  describe(lacking: Right[]): string[]
  remedy(lacking: Right[]): Promise<Omit<Remedy, 'purpose'>>
}

interface Need {
  grantor: Grantor<unknown>
  use: Use
  right: unknown
}

/** What the targets turn out to need. Rights are asked about at the end, so that a fleet shares its lines. */
export class Checkup implements Needs {
  readonly findings: Finding[] = []
  readonly programs = new Set<Program>()
  /** The URLs of the targets' Git repositories. */
  readonly repositories = new Set<string>()
  readonly #needs: Need[] = []
  #policy?: Policy

  constructor(private readonly signal: AbortSignal) {}

  note(what: string, is: Finding['is'], detail: string): void {
    this.findings.push({ what, is, detail })
  }

  async inCluster(cluster: Cluster, uses: Use[], verbs: string[], scope: RightScope): Promise<void> {
    for (const access of await accessTo(cluster, verbs, scope))
      this.need(grantorOf(cluster.connection), uses, access)
  }

  onServer(server: Applications, use: Use, right: Right): void {
    this.need((this.#policy ??= new Policy(server, this.signal)), [use], right)
  }

  need<Right>(grantor: Grantor<Right>, uses: readonly Use[], right: Right): void {
    for (const use of uses) this.#needs.push({ grantor, use, right })
  }

  async rights(): Promise<{ findings: Finding[]; remedies: Remedy[] }> {
    const answers = await Promise.all(
      this.#needs.map(({ grantor, right }) => grantor.allows(right).catch(messageOf)),
    )
    const lacking = this.#needs.filter((_, index) => answers[index] === false)
    const uses = uniq(this.#needs.map(({ use }) => use)).sort((a, b) => rankOf(a) - rankOf(b))
    const findings = uses.map((use): Finding => {
      const lacks = byGrantor(lacking.filter((it) => it.use === use)).flatMap(([grantor, rights]) =>
        grantor.describe(rights),
      )
      const error = answers.find((it, index) => typeof it === 'string' && this.#needs[index]?.use === use)
      if (lacks.length === 0 && !error) return { what: use.what, is: 'ok', detail: 'allowed' }
      if (use.weight === 'destructive' && !error)
        return { what: use.what, is: 'skipped', detail: 'not allowed, which no deploy needs' }
      return {
        what: use.what,
        is: use.weight === 'required' ? 'failed' : 'limited',
        detail: error ? `could not be checked: ${error}` : `needs ${joinNames(lacks, 4, '; ')}`,
      }
    })
    // What few should be allowed stands apart, so that nobody grants it along with the rest.
    const usual = lacking.filter(({ use }) => use.weight === 'required' || use.weight === 'advised')
    const granted = new Set(usual.map(({ right }) => JSON.stringify(right)))
    const rare = lacking.filter(
      ({ use, right }) => use.weight === 'rare' && !granted.has(JSON.stringify(right)),
    )
    const remedies = (needs: Need[], purpose: string): Promise<Remedy>[] =>
      byGrantor(needs).map(async ([grantor, rights]) => ({ purpose, ...(await grantor.remedy(rights)) }))
    const rareUses = uniq(rare.map(({ use }) => `"${use.what}"`)).join(' and ')
    return {
      findings,
      remedies: await Promise.all([
        ...remedies(usual, 'To grant what is missing'),
        ...remedies(rare, `Only for ${rareUses}`),
      ]),
    }
  }
}

function rankOf(use: Use): number {
  return ORDER.includes(use) ? ORDER.indexOf(use) : ORDER.length
}

function byGrantor(needs: Need[]): [Grantor<unknown>, unknown[]][] {
  return uniq(needs.map(({ grantor }) => grantor)).map((grantor) => [
    grantor,
    uniqBy(
      needs.filter((it) => it.grantor === grantor).map(({ right }) => right),
      (right) => JSON.stringify(right),
    ),
  ])
}
