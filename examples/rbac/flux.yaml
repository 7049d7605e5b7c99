# Bind this in every namespace that holds a target or one of its sources.
# Whoever can patch a Kustomization can make it deploy anything that its service account may.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gitops-sync-flux
  namespace: flux-system
rules:
  - apiGroups: [kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io, source.toolkit.fluxcd.io]
    resources:
      [kustomizations, helmreleases, gitrepositories, ocirepositories, helmrepositories, helmcharts, buckets]
    verbs: [get, list, watch, patch]
  # Shows which Kustomization supplies a target's valuesFrom or substituteFrom.
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [get]
  # Only where these kinds are in use.
  - apiGroups: [source.toolkit.fluxcd.io, source.extensions.fluxcd.io, fluxcd.controlplane.io]
    resources: [externalartifacts, artifactgenerators, resourcesets]
    verbs: [get, list, watch, patch]
  # Only for image targets.
  - apiGroups: [image.toolkit.fluxcd.io]
    resources: [imagerepositories, imagepolicies, imageupdateautomations]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gitops-sync-flux
  namespace: flux-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: gitops-sync-flux }
subjects:
  - { kind: ServiceAccount, name: gitops-sync, namespace: ci }
