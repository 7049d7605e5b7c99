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
]

/** These run through the server in CI too. The others do only under FULL. */
const ALWAYS = ['the first sync creates the namespace', 'a good commit on an auto-sync app succeeds']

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
  'the server cannot show it': ['a Job that completes and deletes itself'],
  'the server refreshes no set whose project is a template': ["a set's invalid Application"],
  'it has no Application': [
    'manifests: ',
    'manifests and plain workloads',
    'keeps its old pods',
    'wait on a Job',
    'old pods that crash',
    'in a log stay text',
    'a Rollout paused',
    'reads Ready at first',
    'the broken pod of a StatefulSet',
  ],
}

export function serverSideOf(file, title) {
  const isAmong = (parts) => parts.some((part) => title.includes(part))
  if (!FILES.includes(file) || isAmong(Object.values(KUBERNETES_ONLY).flat())) return undefined
  return isAmong(ALWAYS) ? 'always' : 'full'
}

/** A step with a target of another engine has the kubeconfig too. One that chooses its own way in keeps that. */
export function inputsThroughServer(scene, inputs) {
  if ('kubeconfig' in inputs || 'argocd-server' in inputs) return inputs
  const needsCluster = inputs.release ?? /(^|\s)(?!appset\/|team-)\S+\//.test(inputs.targets ?? '')
  return { ...scene.viaServer(), ...(needsCluster && { kubeconfig: scene.lab.kubeconfig }), ...inputs }
}
