# For `operation: diff` with a kubeconfig. It can change nothing, so objects are not tried in a dry run.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gitops-sync-diff
rules:
  - apiGroups:
      [
        argoproj.io,
        kustomize.toolkit.fluxcd.io,
        helm.toolkit.fluxcd.io,
        source.toolkit.fluxcd.io,
        source.extensions.fluxcd.io,
      ]
    resources: ['*']
    verbs: [get, list]
  # What the targets deploy. Add `secrets` if Flux takes values from one, and `patch` for the dry run.
  - apiGroups: ['', apps, batch, networking.k8s.io]
    resources:
      [
        configmaps,
        services,
        persistentvolumeclaims,
        deployments,
        statefulsets,
        daemonsets,
        jobs,
        cronjobs,
        ingresses,
      ]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gitops-sync-diff
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gitops-sync-diff }
subjects:
  - { kind: ServiceAccount, name: gitops-sync, namespace: ci }
