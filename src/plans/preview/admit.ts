import { Refusal } from '../../base/errors.js'
import type { Item } from '../../drivers/release/items.js'
import { isLocalDestination } from '../../clients/kube/clusters.js'
import {
  APPLICATION,
  APPLICATION_SET,
  FLUX_SOURCES,
  HELM_RELEASE,
  isKind,
  KUSTOMIZATION,
} from '../../model/kinds.js'
import { describe } from '../../model/objects.js'

interface DeployerSpec {
  destination?: { server?: string; name?: string; namespace?: string }
  targetNamespace?: string
  kubeConfig?: object
  releaseName?: string
  storageNamespace?: string
}

/** Keeps a preview inside its namespace. Only a controller's own objects may live elsewhere, and must deploy into it. */
export function admitTo(namespace: string): (item: Item) => void {
  return ({ ref, object, place }) => {
    const refuse = (why: string): never => {
      throw new Refusal(
        `${place}: ${describe(ref)} ${why}. A preview stays inside its own namespace, \${NAMESPACE}.`,
      )
    }
    const {
      destination = {},
      targetNamespace,
      kubeConfig,
      releaseName,
      storageNamespace,
    } = (object.spec ?? {}) as DeployerSpec
    if (isKind(ref, APPLICATION_SET)) refuse('could deploy anywhere')
    if (isKind(ref, APPLICATION)) {
      if (!isLocalDestination(destination)) refuse('deploys to another cluster')
      if (destination.namespace !== namespace)
        refuse(`deploys to the namespace "${destination.namespace ?? ''}"`)
    } else if (isKind(ref, KUSTOMIZATION) || isKind(ref, HELM_RELEASE)) {
      if (kubeConfig) refuse('deploys to another cluster')
      // Without a targetNamespace, a Kustomization goes wherever its manifests say.
      const target = targetNamespace ?? (isKind(ref, HELM_RELEASE) ? ref.namespace : undefined)
      if (target !== namespace)
        refuse(target ? `deploys to the namespace "${target}"` : 'has no targetNamespace')
      // Helm would upgrade whichever release has this name there, and uninstall it on close.
      const isOwnName =
        !releaseName || releaseName.includes(namespace) || (storageNamespace ?? ref.namespace) === namespace
      if (!isOwnName) refuse('has a releaseName that others may use. Set its storageNamespace')
    } else if (ref.group !== FLUX_SOURCES && ref.namespace !== namespace) {
      refuse(ref.namespace ? 'is in another namespace' : 'is cluster-wide')
    }
  }
}
