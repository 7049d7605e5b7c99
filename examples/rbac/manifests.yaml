# Use this beside workloads.yaml. Keep configmaps, which hold the release's record,
# and otherwise list the kinds that your manifests have.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gitops-sync-manifests
  namespace: shop
rules:
  - apiGroups: ['']
    resources: [configmaps, services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps, batch, networking.k8s.io]
    resources: [deployments, jobs, ingresses]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gitops-sync-manifests
  namespace: shop
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: gitops-sync-manifests }
subjects:
  - { kind: ServiceAccount, name: gitops-sync, namespace: ci }
