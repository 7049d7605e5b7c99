import { uniq } from 'es-toolkit/array'
import { withoutInputs } from '../../base/environment.js'
import type { Secrets } from '../../base/secrets.js'
import { nameAndPlace } from '../../model/objects.js'
import { everyTarget, type Report } from '../../model/report.js'
import { outputsOf } from '../../report/outputs.js'

/** What the step itself would log in with, and the file that its post step trusts. */
const WITHHELD =
  /^(KUBECONFIG|GITHUB_TOKEN|GITHUB_STATE|ARGOCD_AUTH_TOKEN|ACTIONS_RUNTIME_TOKEN|ACTIONS_ID_TOKEN_REQUEST_\w+)$/

/** The job's own variables stay, since a smoke test may need a password of its own. */
export function withoutCredentials(env: NodeJS.ProcessEnv, secrets: Secrets): NodeJS.ProcessEnv {
  const kept = Object.entries(withoutInputs(env)).filter(
    ([name, value = '']) => !WITHHELD.test(name) && !secrets.holdsCredential(value),
  )
  return Object.fromEntries(kept)
}

export function variablesOf(report: Report, reportFile: string): NodeJS.ProcessEnv {
  const { url, revision, namespace } = outputsOf(report)
  return {
    DEPLOY_URL: url,
    DEPLOY_NAMESPACE: namespace || namespaceOf(report),
    DEPLOY_REVISION: revision,
    DEPLOY_TARGETS: report.targets.map(nameAndPlace).join(' '),
    DEPLOY_REPORT_FILE: reportFile,
  }
}

/** Where the resources are, which need not be where their Application is. Empty if they are in several. */
export function namespaceOf({ targets }: Report): string {
  const leaves = everyTarget(targets).filter(({ children }) => children.length === 0)
  const all = uniq(leaves.flatMap(({ resources }) => resources.flatMap(({ namespace }) => namespace || [])))
  return all.length === 1 ? all.join() : ''
}
