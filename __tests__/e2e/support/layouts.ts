import fc from 'fast-check'
import { stringify } from 'yaml'
import { configMap, deployment, fluxObject, job } from '../../../lab/fixtures.js'

// Config repositories as teams lay them out, each with the images `shop` and `worker` in every environment.

export const IMAGES = { shop: 'ghcr.io/acme/shop', worker: 'ghcr.io/acme/worker' }
const NAMES = ['dev', 'qa', 'staging', 'prod']
const oneOf = (...values) => fc.constantFrom(...values)
const rarely = oneOf(false, false, false, false, true)

const environments = (fields) =>
  fc
    .array(fc.record({ isTarget: fc.boolean(), tag: oneOf('1.9', '1.10', 'v3', '4f2a9c1'), ...fields }), {
      minLength: 2,
      maxLength: 4,
    })
    .filter((all) => all.some(({ isTarget }) => isTarget))
    .map((all) => all.map((it, index) => ({ ...it, name: NAMES[index] })))

const common = {
  asked: oneOf(['shop'], ['shop'], ['worker'], ['shop', 'worker']),
  version: oneOf('2.0', '1.20', '9e1234', `5.0@sha256:${'b'.repeat(64)}`),
  /** How the step can learn of the environments that are not its targets. */
  others: oneOf('live', 'declared', 'unseen'),
  isWhole: fc.boolean(),
}

export const layouts = fc.oneof(
  fc.record({
    ...common,
    is: fc.constant('values'),
    folder: oneOf('chart', 'envs'),
    isLent: fc.boolean(),
    hasCommon: fc.boolean(),
    endsShared: rarely,
    environments: environments({ own: oneOf('tag', 'tag', 'no tag', 'no tag', 'absent', 'anchor', 'none') }),
  }),
  fc.record({
    ...common,
    is: fc.constant('overlays'),
    isFlux: fc.boolean(),
    environments: environments({
      own: oneOf('entry', 'patch', 'inline patch', 'JSON patch', 'no tag', 'no tag', 'none'),
      component: oneOf(undefined, undefined, 'images', 'sidecar'),
      isOnTop: rarely,
    }),
  }),
  fc.record({
    ...common,
    is: fc.constant('releases'),
    environments: environments({
      own: oneOf('manifest', 'patch', 'inline patch', 'JSON patch', 'ConfigMap', 'no tag', 'anchor'),
    }),
  }),
)

/**
 * Gives the files, and for each environment its controller's `objects`, the first of which is the target, and what the
 * oracle renders. `place` is `own`, `anchored` if an alias ties the two images there, or `shared`.
 */
export function build(layout, config) {
  return { values, overlays, releases }[layout.is](layout, config)
}

const imageValue = ({ isWhole }, name, tag) =>
  isWhole ? `${IMAGES[name]}:${tag}` : { repository: IMAGES[name], tag }
const valuesWith = (layout, tag) => ({ image: layout.isWhole ? imageValue(layout, 'shop', tag) : { tag } })
const anchored = (tag) => `image:\n  tag: &version "${tag}"\nworker:\n  image:\n    tag: *version\n`

/** It repeats the version in a label, a checksum and the name of a Job, and makes a password up. */
function chart(layout) {
  const imageAt = (key) =>
    layout.isWhole ? `{{ .Values.${key} }}` : `{{ .Values.${key}.repository }}:{{ .Values.${key}.tag }}`
  const whole = layout.isWhole ? '.Values.image' : '.Values.image.tag'
  const web = deployment('web', imageAt('image'), { annotations: { checksum: `{{ ${whole} | sha256sum }}` } })
  return {
    'chart/Chart.yaml': { apiVersion: 'v2', name: 'shop', version: '1.0.0' },
    'chart/values.yaml': {
      image: imageValue(layout, 'shop', '0.1'),
      worker: { image: imageValue(layout, 'worker', '0.1') },
      size: 'small',
    },
    'chart/templates/all.yaml': [
      web,
      deployment('worker', imageAt('worker.image')),
      job(`migrate-{{ ${whole} | sha256sum | trunc 6 }}`, imageAt('image')),
      configMap('settings', { size: '{{ .Values.size }}' }),
      {
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: 'made-up' },
        stringData: { password: 'x{{ randAlphaNum 12 }}' },
      },
    ]
      .map((it) => stringify(it, { lineWidth: 0 }))
      .join('---\n'),
  }
}

function values(layout, config) {
  const { folder, hasCommon, endsShared, isLent, isWhole } = layout
  const files = {
    ...chart(layout),
    [`${folder}/all.yaml`]: valuesWith(layout, '0.2'),
    [`${folder}/sizes.yaml`]: { size: 'large' },
  }
  const environments = layout.environments.map(({ name, own, tag }) => {
    const file = `${folder}/${name}.yaml`
    const isAnchored = own === 'anchor' && !isWhole
    if (own === 'no tag') files[file] = '# Nothing special here.\r\nsize: medium\r\n'
    else if (own === 'tag' || own === 'anchor')
      files[file] = isAnchored ? anchored(tag) : valuesWith(layout, tag)
    const valueFiles = [
      hasCommon && `${folder}/all.yaml`,
      own !== 'none' && file,
      endsShared && `${folder}/sizes.yaml`,
    ].filter(Boolean)
    const helm = {
      valueFiles: valueFiles.map((it) => (isLent ? `$config/${it}` : `../${it}`)),
      ignoreMissingValueFiles: true,
    }
    const source = { path: 'chart', helm }
    const sources = isLent && {
      source: undefined,
      sources: [config.source(source), config.source({ ref: 'config' })],
    }
    const place = own === 'none' ? 'shared' : isAnchored ? 'anchored' : 'own'
    return { name, objects: [config.app(name, source, sources || {})], valueFiles, place }
  })
  return { files, environments, needsSight: endsShared }
}

function overlays(layout, config) {
  const patchOf = (name, container) => ({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name },
    spec: { template: { spec: { containers: [container] } } },
  })
  const component = (fields) => ({
    apiVersion: 'kustomize.config.k8s.io/v1alpha1',
    kind: 'Component',
    ...fields,
  })
  const files = {
    'base/kustomization.yaml': { resources: ['all.yaml'] },
    'base/all.yaml': [deployment('web', `${IMAGES.shop}:0.1`), deployment('worker', `${IMAGES.worker}:0.1`)],
    'parts/images/kustomization.yaml': component({ images: [{ name: IMAGES.worker, newTag: '0.3' }] }),
    'parts/sidecar/kustomization.yaml': component({ patches: [{ path: 'patch.yaml' }] }),
    'parts/sidecar/patch.yaml': patchOf('worker', { name: 'sidecar', image: `${IMAGES.shop}:0.4` }),
  }
  const paths = []
  for (const { name, own, tag, component, isOnTop } of layout.environments) {
    const below = paths.at(-1)
    const path = own === 'none' && below ? below : `envs/${name}`
    paths.push(path)
    if (path === below) continue
    const image = `${IMAGES.shop}:${tag}`
    const patch = patchOf('web', { name: 'api', image })
    const operations = [{ op: 'replace', path: '/spec/template/spec/containers/0/image', value: image }]
    if (own === 'patch') files[`${path}/patch.yaml`] = patch
    files[`${path}/kustomization.yaml`] = {
      resources: [isOnTop && below ? `../../${below}` : '../../base'],
      components: component && [`../../parts/${component}`],
      images: own === 'entry' ? [{ name: IMAGES.shop, newTag: tag }] : undefined,
      patches: {
        patch: [{ path: 'patch.yaml' }],
        'inline patch': [{ patch: stringify(patch) }],
        'JSON patch': [{ target: { kind: 'Deployment', name: 'web' }, patch: stringify(operations) }],
      }[own],
    }
  }
  const isRead = (path) => paths.some((it) => files[`${it}/kustomization.yaml`].resources[0].endsWith(path))
  const environments = layout.environments.map(({ name }, index) => {
    const path = paths[index]
    const objects = layout.isFlux ? config.flux(name, `./${path}`) : [config.app(name, { path })]
    const isShared = paths.indexOf(path) !== paths.lastIndexOf(path) || isRead(path)
    return { name, objects, path, place: isShared ? 'shared' : 'own' }
  })
  return { files, environments }
}

function releases(layout, config) {
  const release = (spec) =>
    fluxObject('HelmRelease', 'shop', undefined, {
      chart: { spec: { chart: './chart', sourceRef: { kind: 'GitRepository', name: 'repo' } } },
      ...spec,
    })
  const files = {
    ...chart(layout),
    'base/kustomization.yaml': { resources: ['release.yaml'] },
    'base/release.yaml': release({ values: valuesWith(layout, '0.2') }),
  }
  const environments = layout.environments.map(({ name, own, tag }) => {
    const path = `envs/${name}`
    const values = valuesWith(layout, tag)
    const patch = { ...release({}), spec: { values } }
    const operations = [
      {
        op: 'replace',
        path: `/spec/values/image${layout.isWhole ? '' : '/tag'}`,
        value: values.image.tag ?? values.image,
      },
    ]
    const isAnchored = own === 'anchor' && !layout.isWhole
    const isReferring = own === 'ConfigMap' || own === 'anchor'
    if (own === 'patch') files[`${path}/patch.yaml`] = patch
    if (own === 'manifest') files[`${path}/release.yaml`] = [configMap('unrelated'), release({ values })]
    if (isReferring) {
      files[`${path}/release.yaml`] = release({ valuesFrom: [{ kind: 'ConfigMap', name: 'values' }] })
      files[`${path}/values.yaml`] = isAnchored ? anchored(tag) : values
      const fieldSpecs = [{ kind: 'HelmRelease', path: 'spec/valuesFrom/name' }]
      files[`${path}/names.yaml`] = { nameReference: [{ kind: 'ConfigMap', version: 'v1', fieldSpecs }] }
    }
    files[`${path}/kustomization.yaml`] = {
      resources: [files[`${path}/release.yaml`] ? 'release.yaml' : '../../base'],
      ...(isReferring && {
        configMapGenerator: [{ name: 'values', files: ['values.yaml'] }],
        configurations: ['names.yaml'],
      }),
      patches: {
        patch: [{ path: 'patch.yaml' }],
        'inline patch': [{ patch: stringify(patch) }],
        'JSON patch': [{ target: { kind: 'HelmRelease', name: 'shop' }, patch: stringify(operations) }],
      }[own],
    }
    return {
      name,
      objects: config.flux(name, `./${path}`, ['shop']),
      path,
      isRelease: true,
      place: isAnchored ? 'anchored' : 'own',
    }
  })
  return { files, environments }
}
