# For `promote`, `abort` and `reset`, beside workloads.yaml. Bind it in each namespace that has Rollouts.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gitops-sync-rollouts
  namespace: shop
rules:
  # To promote a Rollout that someone has paused by spec.paused, add `rollouts`, which can also change what it runs.
  - apiGroups: [argoproj.io]
    resources: [rollouts/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gitops-sync-rollouts
  namespace: shop
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: gitops-sync-rollouts }
subjects:
  - { kind: ServiceAccount, name: gitops-sync, namespace: ci }
