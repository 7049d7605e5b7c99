import { memoize } from 'es-toolkit/function'
import type { Capabilities } from '../../model/source.js'
import type { Cluster, Connection } from './cluster.js'

interface GroupList {
  items?: {
    metadata: { name?: string }
    versions?: { version: string; resources?: { responseKind?: { kind: string } }[] }[]
  }[]
}

/** All groups with their kinds in one answer, which a broken aggregated API cannot hold up. */
const AGGREGATED = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .join()

const read = memoize(async ({ api, signal }: Connection): Promise<Capabilities> => {
  const groupsAt = (path: string): Promise<GroupList> =>
    api.json({ method: 'GET', path, accept: `${AGGREGATED},application/json` }, signal)
  const [{ gitVersion }, ...lists] = await Promise.all([
    api.json<{ gitVersion: string }>({ method: 'GET', path: '/version' }, signal),
    groupsAt('/api'),
    groupsAt('/apis'),
  ])
  const apiVersions = lists
    .flatMap(({ items = [] }) => items)
    .flatMap(({ metadata, versions = [] }) =>
      versions.flatMap(({ version, resources = [] }) => {
        const root = metadata.name ? `${metadata.name}/${version}` : version
        return [
          root,
          ...resources.flatMap(({ responseKind }) => (responseKind ? `${root}/${responseKind.kind}` : [])),
        ]
      }),
    )
  return { kubeVersion: gitVersion, apiVersions }
})

export function capabilitiesOf(cluster: Cluster): Promise<Capabilities> {
  return read(cluster.connection)
}
