import { chunk, uniq } from 'es-toolkit/array'
import { messageOf } from '../../../base/errors.js'
import { withoutQuotations } from '../../../base/quotations.js'
import { clip } from '../../../base/text.js'
import type { Applications } from '../../../clients/argocd/applications.js'
import { serverSideDiff } from '../../../clients/argocd/server-side-diff.js'
import { hasStatus } from '../../../clients/http/api-error.js'
import { dryRunFrom, IMMUTABLE, isAppliedBy } from '../../../diff/dry-run.js'
import type { Destination, DryRun } from '../../../diff/sides.js'
import { lastAppliedTo } from '../../../model/fields.js'
import { refOf, type KubeObject } from '../../../model/objects.js'
import { BrokenSource } from '../../../render/errors.js'
import type { Application } from '../application.js'
import { plainMessage } from '../messages.js'
import { MANAGER } from './writing.js'

/** What Kubernetes says when a field or an item stands beside the one that it was meant to take the place of. */
const LEFTOVER =
  /may not specify more than|may not be (specified|used) when|Duplicate value|must be unique|may not have more than one/
const FIELD_ERROR =
  /(?:^\[?|, )([\w.[\]/-]+): (?=Invalid value|Forbidden|Required value|Duplicate value|Unsupported value|Too |Not found)/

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

    async dryRun({ object, live }) {
      if (!live) return { is: 'unchecked', why: 'argocd-server tries only objects that exist' }
      if (object.kind === 'Secret')
        return { is: 'unchecked', why: 'argocd-server hides the values of Secrets' }
      try {
        const refusal = await serverSideDiff(applications.client, app, live, object, signal)
        return refusal ? dryRunOf(refusal, live) : { is: 'accepted' }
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

/**
 * The server tries a server-side apply, which removes no field that a client-side apply has set. The sync itself would,
 * so a refusal of such a leftover says nothing.
 */
export function dryRunOf(refusal: string, live: KubeObject): DryRun {
  const [, ...parts] = (/ is invalid: (.*)/s.exec(refusal)?.[1] ?? '').split(FIELD_ERROR)
  const causes = chunk(parts, 2).map(([field = '', message = '']) => ({ field, message }))
  const hasLeftovers = lastAppliedTo(live) !== undefined || !isAppliedBy(live, MANAGER)
  const real = causes.filter(({ message }) => !(hasLeftovers && LEFTOVER.test(message)))
  if (causes.length > 0 && real.length === 0)
    return { is: 'unchecked', why: "argocd-server's dry run cannot remove the fields that this one replaces" }
  const isImmutable = real.length > 0 && real.every(({ message }) => IMMUTABLE.test(message))
  return dryRunFrom(refusal, isImmutable ? uniq(real.map(({ field }) => field)).join(', ') : undefined)
}
