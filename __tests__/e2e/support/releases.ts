export const release = (scene, inputs = {}) => ({
  operation: 'apply',
  release: 'shop',
  namespace: scene.name,
  ...inputs,
})

export function start(scene, objects, inputs = {}) {
  const manifests = `${Math.random().toString(36).slice(2)}.yaml`
  scene.write({ [manifests]: objects })
  return scene.start(release(scene, { manifests, ...inputs }))
}

export const apply = (scene, objects, inputs = {}) => start(scene, objects, inputs).result
export const option = (text) => ({ 'argocd.argoproj.io/sync-options': text })

export const withMetadata = (object, metadata) => ({
  ...object,
  metadata: { ...object.metadata, ...metadata },
})

export const claim = (name, spec = {}) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { name },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } }, ...spec },
})

export const secret = (name, stringData = {}) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name },
  stringData,
})

/** The UID of an object that exists and is not being deleted. */
export async function livingUid(scene, kind, name, inside = undefined) {
  const { uid, deletionTimestamp } = (await scene.get(kind, name, inside))?.metadata ?? {}
  return deletionTimestamp ? undefined : uid
}
