# Whoever can patch an Application can change its project, source and destination.
# That bypasses Argo CD's own RBAC, and is close to being its administrator.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gitops-sync-applications
  namespace: argocd
rules:
  # Add resourceNames to allow only certain Applications, and "delete" for that operation.
  - apiGroups: [argoproj.io]
    resources: [applications, applicationsets]
    verbs: [get, list, watch, patch]
  # So that write-back pushes nothing while a sync window is closed.
  - apiGroups: [argoproj.io]
    resources: [appprojects]
    verbs: [get]
  # For the link to Argo CD's page.
  - apiGroups: ['']
    resources: [configmaps]
    resourceNames: [argocd-cm]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gitops-sync-applications
  namespace: argocd
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: gitops-sync-applications }
subjects:
  - { kind: ServiceAccount, name: gitops-sync, namespace: ci }
