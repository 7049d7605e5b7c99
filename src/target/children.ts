import { deploysOthers } from '../model/kinds.js'
import type { Ref } from '../model/objects.js'
import { matchesAny } from '../model/patterns.js'
import type { Verdict } from '../model/report.js'
import type { ChildOptions, Task } from './task.js'

/** Follows those of these resources that deploy things of their own. */
export function followChildren(
  task: Task,
  resources: readonly Ref[],
  options: ChildOptions,
): Promise<Verdict>[] {
  const { recursive, ignoreResources, wait, operation } = task.request
  if (!recursive || (wait === 'none' && operation !== 'status')) return []
  const children = resources.filter((ref) => deploysOthers(ref) && !matchesAny(ignoreResources, ref))
  return children.flatMap((ref) => task.followChild(ref, options) ?? [])
}
