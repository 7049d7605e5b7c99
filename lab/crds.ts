import { setTimeout } from 'node:timers/promises'
import type { Cluster } from '../src/clients/kube/cluster.js'
import { isTrue, refOf, type KubeObject } from '../src/model/objects.js'

export function schemalessCrd(
  group: string,
  kind: string,
  version: string,
  hasStatusSubresource = false,
): KubeObject {
  const plural = `${kind.toLowerCase()}s`
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } }
  const subresources = hasStatusSubresource ? { status: {} } : undefined
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, schema, subresources }],
    },
  }
}

export async function installCrds(cluster: Cluster, crds: KubeObject[]): Promise<void> {
  const install = async (crd: KubeObject): Promise<void> => {
    await cluster.apply(crd)
    const { group, names } = crd.spec as { group: string; names: { kind: string } }
    const isServed = async (): Promise<boolean> => {
      cluster.connection.discovery.forget(group)
      return (
        isTrue(await cluster.get(refOf(crd)), 'Established') &&
        Boolean(await cluster.find({ group, kind: names.kind }))
      )
    }
    while (!(await isServed())) await setTimeout(100)
  }
  await Promise.all(crds.map(install))
}
