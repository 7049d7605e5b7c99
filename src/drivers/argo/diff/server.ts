import { messageOf } from '../../../base/errors.js'
import { withoutQuotations } from '../../../base/quotations.js'
import { clip } from '../../../base/text.js'
import type { Applications } from '../../../clients/argocd/applications.js'
import { serverSideDiff } from '../../../clients/argocd/server-side-diff.js'
import { hasStatus } from '../../../clients/http/api-error.js'
import { dryRunFrom } from '../../../diff/dry-run.js'
import type { Destination } from '../../../diff/sides.js'
import { refOf, type KubeObject } from '../../../model/objects.js'
import { BrokenSource } from '../../../render/errors.js'
import type { Application } from '../application.js'
import { plainMessage } from '../messages.js'

export async function manifestsThrough(
  applications: Applications,
  app: Application,
  revisions: readonly string[],
  signal: AbortSignal,
  options?: { noCache: boolean },
): Promise<KubeObject[]> {
  const { client } = applications
  const at = app.spec.sources?.length
    ? { revisions: [...revisions], sourcePositions: revisions.map((_, index) => String(index + 1)) }
    : { revision: revisions[0] }
  const query = { ...at, noCache: options?.noCache ? 'true' : undefined }
  const call = await applications.about(refOf(app), 'get', { path: '/manifests', query })
  const { manifests } = await client
    .call<{ manifests?: string[] | null }>(call, signal)
    .catch((error: unknown) => {
      if (!hasStatus(error, 400)) throw error
      throw new BrokenSource(plainMessage(`error generating manifests: ${error.message}`))
    })
  return (manifests ?? []).map((text) => JSON.parse(text) as KubeObject)
}

/** The server reads and tries only the objects that an Application has already. */
export function destinationThrough(
  applications: Applications,
  app: Application,
  signal: AbortSignal,
): Destination {
  return {
    async read({ group, version = '', kind, namespace, name }) {
      const query = { group, version, kind, namespace, resourceName: name }
      const call = await applications.about(refOf(app), 'get', { path: '/resource', query })
      return applications.client.call<{ manifest: string }>(call, signal).then(
        ({ manifest }) => JSON.parse(manifest) as KubeObject,
        (error: unknown) => {
          if (hasStatus(error, 400) || hasStatus(error, 403)) return 'unreadable'
          if (!hasStatus(error, 404)) throw error
        },
      )
    },

    async dryRun(attempt) {
      const { object, live } = attempt
      if (!live) return { is: 'unchecked', why: 'argocd-server tries only objects that exist' }
      if (object.kind === 'Secret')
        return { is: 'unchecked', why: 'argocd-server hides the values of Secrets' }
      try {
        const refusal = await serverSideDiff(applications.client, app, live, object, signal)
        return refusal ? dryRunFrom(refusal) : { is: 'accepted' }
      } catch (error) {
        signal.throwIfAborted()
        const said = clip(withoutQuotations(messageOf(error)), 120)
        return {
          is: 'unchecked',
          why: `that takes Argo CD 3.2, and an ingress that passes gRPC-web (${said})`,
        }
      }
    },
  }
}
