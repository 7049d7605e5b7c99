import { describe, keyOf, refOf } from '../../model/objects.js'
import type { Finding } from '../survey.js'

/**
 * A canary and its workload share one verdict. Where a target has both, the verdict stands in the row of what people
 * look at: Flagger's workload, or the Rollout. The other row points there.
 */
export function sayingEachCanaryOnce(findings: ReadonlyMap<string, Finding>): Map<string, Finding> {
  const once = (finding: Finding): Finding => {
    const { ref, object, canary } = finding
    const shown = canary?.controller.kind === 'Rollout' ? canary.controller : canary?.workload
    const other = shown && findings.get(keyOf(refOf(shown)))
    if (!other?.canary || other === finding) return finding
    return { ref, object, is: 'ignored', pods: 'none', message: `judged with ${describe(other.ref)}` }
  }
  return new Map([...findings].map(([key, finding]) => [key, once(finding)]))
}
