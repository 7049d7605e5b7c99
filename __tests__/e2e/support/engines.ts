import { fluxObject, gitRepository, kustomization } from '../../../lab/fixtures.js'

const once = async (scene, setUp) => (scene.isSetUp ||= (await setUp(), true))

/** Each gives the inputs of a step that deploys the objects. */
export const ENGINES = {
  manifests(scene, objects) {
    scene.write({ 'all.yaml': objects })
    return { operation: 'apply', manifests: 'all.yaml', release: 'shop', namespace: scene.name }
  },
  async 'Argo CD'(scene, objects) {
    scene.commit = await scene.push(...objects)
    await once(scene, () => scene.createApp())
    return { targets: scene.name }
  },
  async 'argocd-server'(scene, objects) {
    return { ...(await ENGINES['Argo CD'](scene, objects)), ...scene.viaServer() }
  },
  async Flux(scene, objects, spec = {}) {
    scene.commit = await scene.push(...objects)
    const source = gitRepository('repo', scene.name, scene.repo.url)
    await once(scene, () => scene.apply(source, kustomization('apps', scene.name, spec)))
    return { targets: 'ks/apps', namespace: scene.name }
  },
  async HelmRelease(scene, objects) {
    await scene.repo.commit({
      'chart/Chart.yaml': { apiVersion: 'v2', name: 'web', version: '1.0.0' },
      'chart/templates/all.yaml': objects,
    })
    const sourceRef = { kind: 'GitRepository', name: 'repo' }
    const chart = { spec: { chart: 'chart', sourceRef, reconcileStrategy: 'Revision' } }
    // Helm's own wait does not end on a Rollout.
    const action = { disableWait: objects.some(({ kind }) => kind === 'Rollout') }
    const release = fluxObject('HelmRelease', 'web', scene.name, { chart, install: action, upgrade: action })
    await once(scene, () => scene.apply(gitRepository('repo', scene.name, scene.repo.url), release))
    return { targets: 'hr/web', namespace: scene.name }
  },
}
