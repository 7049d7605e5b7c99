# Health and diagnosis, for every engine. Bind it in each namespace that is deployed to,
# and add the custom kinds that you deploy.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gitops-sync-workloads
  namespace: shop
rules:
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [pods, events, services, persistentvolumeclaims]
    verbs: [get, list, watch]
  - apiGroups: [batch, networking.k8s.io, autoscaling]
    resources: [jobs, ingresses, horizontalpodautoscalers]
    verbs: [get, list, watch]
  # A workload under Flagger or Argo Rollouts is judged through these.
  - apiGroups: [flagger.app, argoproj.io]
    resources: [canaries, rollouts, analysisruns]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gitops-sync-workloads
  namespace: shop
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: gitops-sync-workloads }
subjects:
  - { kind: ServiceAccount, name: gitops-sync, namespace: ci }
