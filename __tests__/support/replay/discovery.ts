import { resourceOf } from '../../../lab/recording/api-paths.js'
import { readDiscovery } from '../../../lab/recording/files.js'

const LAB_KINDS = readDiscovery()
const CRDS = {
  group: 'apiextensions.k8s.io',
  plural: 'customresourcedefinitions',
  namespace: '',
  query: new URLSearchParams(),
}

/** The lab's kinds, and those of the scene's CRDs from when they are established. */
export function servedKinds(objects) {
  const crds = objects.list(CRDS)
  if (crds.length === 0) return LAB_KINDS
  const own = crds
    .filter(({ status }) =>
      status?.conditions?.some((it) => it.type === 'Established' && it.status === 'True'),
    )
    .flatMap(({ spec: { group, names, scope, versions } }) =>
      versions.map(({ name, subresources }) => ({
        ...names,
        group,
        version: name,
        namespaced: scope === 'Namespaced',
        hasStatus: Boolean(subresources?.status),
      })),
    )
  return [...LAB_KINDS.filter((kind) => !crds.some((crd) => crd.metadata.name === resourceOf(kind))), ...own]
}

/** Undefined for what is not served. */
export function discover(path, kinds) {
  const [root, ...rest] = path.split('/').slice(1)
  const [group, version] = root === 'api' ? ['', ...rest] : rest
  if (group === undefined)
    return {
      groups: [...new Set(kinds.map((it) => it.group))]
        .filter(Boolean)
        .map((it) => discover(`/apis/${it}`, kinds)),
    }
  const found = kinds.filter((it) => it.group === group && (version ?? it.version) === it.version)
  if (found.length === 0) return undefined
  if (version)
    return {
      resources: found.flatMap(({ plural, hasStatus, kind, namespaced, shortNames }) =>
        [plural, ...(hasStatus ? [`${plural}/status`] : [])].map((name) => ({
          name,
          kind,
          namespaced,
          shortNames,
        })),
      ),
    }
  const versions = [...new Set(found.map((it) => it.version))].map((it) => ({
    version: it,
    groupVersion: `${group}/${it}`,
  }))
  return { name: group, versions, preferredVersion: versions[0] }
}
