import { application, kustomization } from '../../lab/fixtures.js'
import { expectResult, lab, scenario } from './support/scenario.js'

scenario('a mistyped name under resourceNames is shown the names that are allowed', async (scene) => {
  const rule = {
    apiGroups: ['argoproj.io'],
    resources: ['applications'],
    verbs: ['get', 'list', 'watch', 'patch'],
  }
  const kubeconfig = await scene.userWith([['argocd', [{ ...rule, resourceNames: ['storefront', 'cart'] }]]])
  expectResult(
    await scene.sync({ kubeconfig, targets: 'storefrnt' }),
    'failed',
    /storefront, cart\. Did you mean "storefront"/,
  )
})

scenario(
  "a Kustomization's bare name is told its full one, and no near Application",
  async (scene) => {
    await scene.apply(
      application(`${scene.name}-other`, scene.repo.url, scene.name),
      kustomization(scene.name, scene.name, { suspend: true }),
    )
    const advice = `does not exist. For the Kustomization of that name, write "kustomization/${scene.name}/${scene.name}".`
    expectResult(await scene.sync(), 'failed', advice)
  },
  { when: Boolean(lab.flux) },
)
