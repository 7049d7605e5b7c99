import { uniq } from 'es-toolkit/array'
import { tolerate } from '../../clients/http/api-error.js'
import { whoAmI } from '../../clients/kube/access.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import type { Finding } from '../../model/checkup.js'
import { imagesOf } from '../../model/images.js'
import { APPLICATION, HELM_RELEASE, KUSTOMIZATION } from '../../model/kinds.js'
import type { Kind } from '../../model/objects.js'

const OLDEST = { 'Argo CD': '2.12', Flux: '2.3' }

/** Throws unless the cluster answers and takes the credentials. */
export async function examineCluster(cluster: Cluster, withArgo: boolean): Promise<Finding[]> {
  const { api } = cluster.connection
  const [user, version] = await Promise.all([
    whoAmI(api, cluster.signal),
    api
      .json<{ gitVersion?: string }>({ method: 'GET', path: '/version' }, cluster.signal)
      .catch(tolerate(403)),
  ])
  const detail = `${version?.gitVersion ?? 'a hidden version'} at ${api.server}${user ? `, as ${user}` : ''}`
  const flux = { group: '', kind: 'Namespace', namespace: '', name: 'flux-system' }
  const argo = {
    group: 'apps',
    kind: 'StatefulSet',
    namespace: 'argocd',
    name: 'argocd-application-controller',
  }
  return [
    { what: 'Kubernetes', is: 'ok', detail },
    ...(
      await Promise.all([
        !withArgo
          ? []
          : installed(cluster, 'Argo CD', [APPLICATION], async () => {
              const controller = await cluster.get(argo)
              return controller && /:(v[\d.]+)/.exec(imagesOf(controller)[0] ?? '')?.[1]
            }),
        installed(
          cluster,
          'Flux',
          [KUSTOMIZATION, HELM_RELEASE],
          async () => (await cluster.get(flux))?.metadata.labels?.['app.kubernetes.io/version'],
        ),
      ])
    ).flat(),
  ]
}

async function installed(
  cluster: Cluster,
  what: keyof typeof OLDEST,
  kinds: Kind[],
  readVersion: () => Promise<string | undefined>,
): Promise<Finding> {
  const served = (await Promise.all(kinds.map((kind) => cluster.find(kind)))).flatMap((it) =>
    it ? `${it.kind} ${it.version}` : [],
  )
  if (served.length === 0) return { what, is: 'skipped', detail: 'not installed' }
  const version = await readVersion().catch(tolerate(403))
  return version
    ? judgeVersion(what, version)
    : { what, is: 'ok', detail: `serves ${uniq(served).join(' and ')}; its own version cannot be read` }
}

export function judgeVersion(what: keyof typeof OLDEST, version: string, more = ''): Finding {
  const isOld = version.replace(/^v/, '').localeCompare(OLDEST[what], 'en', { numeric: true }) < 0
  return {
    what,
    is: isOld ? 'limited' : 'ok',
    detail: `${version}${more}${isOld ? `; this is made for ${OLDEST[what]} and later` : ''}`,
  }
}
