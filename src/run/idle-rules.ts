import { distance } from 'fastest-levenshtein'
import { Refusal } from '../base/errors.js'
import { FINISHED, lifetime } from '../base/lifetime.js'
import { isAbsent } from '../clients/kube/absent.js'
import type { Cluster } from '../clients/kube/cluster.js'
import type { HealthRule } from '../model/inputs.js'
import { groupKind, type Kind } from '../model/objects.js'
import { proved, refuted, type Check } from '../verdict/check.js'

/** What a step has met, by which to tell whether a health rule was meant for any of it. */
export class Met {
  readonly kinds = new Map<string, Kind>()
  /** Where its targets deploy. Undefined stands for a cluster that cannot be asked. */
  readonly clusters = new Set<Cluster | undefined>()
}

/** Before any write. The first cluster to answer is the judge, so that one that is down holds up no other. */
export async function refuseMisspeltRules(
  rules: readonly HealthRule[],
  clusters: readonly Cluster[],
  signal: AbortSignal,
): Promise<void> {
  const life = lifetime(signal)
  const asking = clusters.map((it) => misspellingIn(rules, it.within(life.signal)))
  const misspelling = await Promise.any(asking)
    .catch(() => asking[0])
    .finally(() => life.abort(FINISHED))
  if (misspelling) throw new Refusal(misspelling)
}

/** A kind that is merely not served may yet come with the deploy. */
async function misspellingIn(rules: readonly HealthRule[], cluster: Cluster): Promise<string | undefined> {
  for (const { group, kind } of isAbsent(cluster) ? [] : rules) {
    if (!kind || (await cluster.find({ group, kind }))) continue
    const meant = await cluster.find({ group, kind: kind.toLowerCase() })
    if (meant && meant.kind.toLowerCase() !== kind.toLowerCase()) return unserved({ group, kind }, meant)
  }
  return undefined
}

/** A rule that judged nothing is red if it cannot have been meant so, and otherwise a warning. */
export async function idleRules(rules: readonly HealthRule[], met: Met): Promise<Check[]> {
  const kinds = [...met.kinds.values()]
  const judges = ({ group, kind }: HealthRule, it: Kind): boolean =>
    it.group === group && (!kind || kind.toLowerCase() === it.kind.toLowerCase())
  const unjudged = kinds.filter((it) => !rules.some((rule) => judges(rule, it)))
  const checkOf = async ({ group, kind = '' }: HealthRule): Promise<Check> => {
    const name = kind ? groupKind({ group, kind }) : group
    const what = `the health rule for ${name} has judged something`
    const mayServe = async (cluster: Cluster | undefined): Promise<boolean> =>
      !cluster ||
      isAbsent(cluster) ||
      !kind ||
      Boolean(await cluster.find({ group, kind: kind.toLowerCase() }))
    const meant = unjudged.find((it) => distance(groupKind(it).toLowerCase(), name.toLowerCase()) <= 2)
    if (meant || !(await Promise.all([...met.clusters].map(mayServe))).includes(true))
      return refuted(what, unserved({ group, kind }, meant), { result: 'unknown', isVerbatim: true })
    const warning = `"health-rules" has a rule for ${name}, which judged nothing: no target has such a resource.`
    return proved(what, { warning, isUnlisted: true })
  }
  return Promise.all(rules.filter((rule) => !kinds.some((it) => judges(rule, it))).map(checkOf))
}

function unserved({ group, kind }: Kind, meant: Kind | undefined): string {
  const advice = meant ? ` Did you mean ${meant.kind} of ${meant.group}?` : ''
  return `"health-rules" names the kind ${kind} of ${group || 'the core group'}, which the cluster does not serve.${advice}`
}
