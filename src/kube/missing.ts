import { Refusal } from '../base/errors.js'
import { didYouMean } from '../base/text.js'
import { tolerate } from '../http/api-error.js'
import { describe, type Ref } from '../model/objects.js'
import type { Cluster } from './cluster.js'

/** Says that an object does not exist, with the near names and other namespaces that permissions let it see. */
export async function missing(cluster: Cluster, ref: Ref): Promise<Refusal> {
  const list = (scope: { namespace: string; fieldSelector?: string }): ReturnType<Cluster['list']> =>
    cluster.list({ group: ref.group, kind: ref.kind, ...scope }, { metadataOnly: true })
  const [siblings = [], namesakes = []] = await Promise.all([
    list({ namespace: ref.namespace }).catch(tolerate(403)),
    list({ namespace: '', fieldSelector: `metadata.name=${ref.name}` }).catch(tolerate(403)),
  ])
  const elsewhere = namesakes[0] && ` There is one in namespace ${namesakes[0].metadata.namespace}.`
  const near = didYouMean(
    ref.name,
    siblings.map(({ metadata }) => metadata.name),
  )
  const orNew = /fluxcd|argoproj/.test(ref.group) ? ' If this commit adds it, target what applies it.' : ''
  return new Refusal(
    `${describe(ref)} does not exist.${elsewhere ?? (near || ` Check its name, "namespace" and "context".${orNew}`)}`,
  )
}
