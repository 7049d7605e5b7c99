import { addressOf, resourceOf } from '../../../lab/recording/api-paths.js'
import { readDiscovery } from '../../../lab/recording/files.js'

const LAB_KINDS = readDiscovery()
const CRDS = addressOf('/apis/apiextensions.k8s.io/v1/customresourcedefinitions')

/** The lab's kinds, less those whose CRDs the recording holds. */
export function labKinds(timeline) {
  const crds = timeline.filter(({ object }) => object?.kind === 'CustomResourceDefinition')
  return LAB_KINDS.filter((kind) => !crds.some(({ object }) => object.metadata.name === resourceOf(kind)))
}

export function establishedKinds(objects) {
  return objects
    .list(CRDS)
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

/** The aggregated form of `/api` or `/apis`. */
export function discoverAll(path, kinds) {
  const served = kinds.filter(({ group }) => (path === '/api') === (group === ''))
  const items = served.map(({ group, version, kind }) => ({
    metadata: { name: group },
    versions: [{ version, resources: [{ responseKind: { kind } }] }],
  }))
  return { items }
}
