import type { GitHubContext } from '../../forge/context.js'
import type { Report } from '../../model/report.js'
import type { Request } from '../../model/request.js'
import { namespaceOf } from '../verify/environment.js'

/** A `wait` for a pull request's head is about its preview, which something else makes, such as an ApplicationSet. */
export function awaitedPreview(
  { operation, goal }: Request,
  { pullRequest }: GitHubContext,
  report: Report,
): Report['preview'] {
  const isOfHead = goal.revisions.some(({ revision }) => revision === pullRequest?.head.sha)
  return operation === 'wait' && isOfHead ? { namespace: namespaceOf(report), state: 'deployed' } : undefined
}
