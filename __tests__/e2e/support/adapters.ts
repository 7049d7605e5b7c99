/** Every scenario in these files runs twice: through Kubernetes, and through argocd-server. */
const FILES = [
  'argo-sync',
  'operations',
  'fleets',
  'diagnosis',
  'intact',
  'argo-rows',
  'expect-images',
  'overrides',
  'when-it-goes-wrong',
  'stale-argo',
]

/** These run through the server in CI too, and are recorded. */
const ALWAYS = ['the first sync creates the namespace', 'a good commit on an auto-sync app succeeds']

/** These are recorded through the server. They and the rest run live only under FULL. */
const RECORDED = [
  // Syncs
  'a commit outside the path of a manual app',
  'a resource that left Git',
  'a sync waits for a running operation',
  'a deny window blocks',
  'of a chart and Git values',
  'a dry run of a manual app',
  'images on a manual app persist',
  'an Application is red with the old image',
  'wait does not succeed for a broken commit',
  'status fails for a resource that has drifted',
  'a manual app gets a values file',
  'changes only a hook',
  'after a dry run, auto-sync',
  'a false or empty value',
  'a dry run keeps the record',
  'a rollback that is run again',
  'a Job that completes and deletes itself',
  // Failures
  'a broken commit on a manual app',
  'a broken commit on an auto-sync app',
  'a good commit on a broken app',
  'a failing PreSync hook',
  'manifests that do not render',
  'a crash loop fails after grace',
  'a container that is Ready between its crashes',
  'a failing probe',
  'a crashing image that someone rolls back is red',
  // Rollbacks and other operations
  'rollback goes to history id 0',
  'rollback fails when its target is broken',
  'rollback-on-failure returns to what was live',
  'suspend twice and resume',
  'on-conflict terminate ends',
  // Deletion
  'delete waits until the app is gone',
  'delete with cascade',
  'Delete=confirm',
  // Fleets
  'an app of apps reports its tree',
  'an ApplicationSet stands for its Applications',
  'a RollingSync set keeps its order',
  'a child is judged on the spec',
  'a selector also covers',
]

/** By a part of their titles. argo-server.test.ts has the counterparts of the first kind. */
const KUBERNETES_ONLY = {
  'it is about a kubeconfig or its rights': [
    'an empty kubeconfig',
    'credentials that reach only Applications',
    'a missing permission is named',
    'read-only',
    'may patch only the child',
    'through the matching context',
  ],
  'it chooses its own way in': ['through the server', 'for a token that', 'where nothing can render'],
  'the server refreshes no set whose project is a template': ["a set's invalid Application"],
  'it has no Application': [
    'manifests: ',
    'manifests and plain workloads',
    'keeps its old pods',
    'wait on a Job',
    'old pods that crash',
    'in a log stay text',
    'reads Ready at first',
    'the broken pod of a StatefulSet',
  ],
}

export function serverSideOf(file, title) {
  const isAmong = (parts) => parts.some((part) => title.includes(part))
  if (!FILES.includes(file) || isAmong(Object.values(KUBERNETES_ONLY).flat())) return undefined
  if (isAmong(ALWAYS)) return 'always'
  return isAmong(RECORDED) ? 'recorded' : 'full'
}

/** A step with a target of another engine has the kubeconfig too. One that chooses its own way in keeps that. */
export function inputsThroughServer(scene, inputs) {
  if ('kubeconfig' in inputs || 'argocd-server' in inputs) return inputs
  const needsCluster = inputs.release ?? /(^|\s)(?!appset\/|team-)\S+\//.test(inputs.targets ?? '')
  return { ...scene.viaServer(), ...(needsCluster && { kubeconfig: scene.lab.kubeconfig }), ...inputs }
}
