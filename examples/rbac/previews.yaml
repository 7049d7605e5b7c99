# A preview's namespace does not exist beforehand, so its rights must be cluster-wide.
# Give previews a cluster of their own, and add the other kinds that they deploy.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gitops-sync-previews
rules:
  - apiGroups: ['']
    resources: [namespaces, configmaps, services]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps, batch, networking.k8s.io]
    resources: [deployments, jobs, ingresses]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: ['', apps]
    resources: [pods, pods/log, events, replicasets, persistentvolumeclaims]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gitops-sync-previews
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gitops-sync-previews }
subjects:
  - { kind: ServiceAccount, name: gitops-sync, namespace: ci }
