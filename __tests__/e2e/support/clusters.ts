import { kubeconfigFor } from '../../../lab/admin.js'
import { namespace } from '../../../lab/fixtures.js'
import { startSecondCluster } from '../../../lab/second-cluster.js'
import { CA, lab } from './scenario.js'

/** Runs `body` with a second cluster that Argo CD knows. `both` is a kubeconfig with the contexts `lab` and `far`. */
export async function withSecondCluster(scene, body) {
  const far = await startSecondCluster(lab)
  const caData = Buffer.from(far.authority.cert).toString('base64')
  const both = kubeconfigFor({ server: lab.server, 'certificate-authority-data': CA }, { token: lab.token })
  both.clusters.push({ name: 'far', cluster: { server: far.server, 'certificate-authority-data': caData } })
  both.users.push({ name: 'far', user: { token: far.token } })
  both.contexts.push({ name: 'far', context: { cluster: 'far', user: 'far' } })
  const labels = { 'argocd.argoproj.io/secret-type': 'cluster' }
  const config = JSON.stringify({ bearerToken: far.token, tlsClientConfig: { caData } })
  try {
    await far.cluster.apply(namespace(scene.name))
    await scene.apply({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: scene.name, namespace: 'argocd', labels },
      stringData: { name: scene.name, server: far.server, config },
    })
    await body({ ...far, both: JSON.stringify(both) })
    await scene.sweep()
  } finally {
    await scene.cluster.delete(scene.ref('Secret', scene.name, 'argocd'), { propagation: 'Background' })
    await far.stop()
  }
}
