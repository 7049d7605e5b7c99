import { expect } from '@jest/globals'
import { gitRepository, kustomization } from '../../lab/fixtures.js'
import { expectResult, rowOf, scenario, withFlux } from './support/scenario.js'

/** A definition, and an object of it. */
function defined(group, kind) {
  const [name, plural] = [kind.toLowerCase(), `${kind.toLowerCase()}s`]
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } }
  return [
    {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${plural}.${group}` },
      spec: {
        group,
        scope: 'Namespaced',
        names: { kind, plural },
        versions: [{ name: 'v1', served: true, storage: true, schema }],
      },
    },
    {
      apiVersion: `${group}/v1`,
      kind,
      metadata: { name },
    },
  ]
}

withFlux('Flux', () => {
  scenario(
    'a commit that adds a CRD and its object to a group that is already known is green',
    async (scene) => {
      const group = `${scene.name}.example.com`
      await scene.push(...defined(group, 'Widget'))
      await scene.apply(gitRepository('repo', scene.name, scene.repo.url), kustomization('apps', scene.name))
      const inputs = { targets: `ks/${scene.name}/apps` }
      expectResult(await scene.run(inputs), 'succeeded')
      const revision = await scene.push(...defined(group, 'Widget'), ...defined(group, 'Gadget'))
      // Only an object that was read can pass a rule.
      const rules = [{ apiVersion: `${group}/v1`, kind: 'Gadget', current: 'has(metadata.uid)' }]
      const step = await scene.run({ ...inputs, revision, 'health-rules': JSON.stringify(rules) })
      expectResult(step, 'succeeded')
      expect(rowOf(step, 'gadget')).toMatchObject({ action: 'created', health: 'healthy' })
    },
  )
})
