import { mapKeys } from 'es-toolkit/object'
import type { KubeObject } from '../../src/model/objects.js'
import { application, configMap, fluxObject, inNamespace, job, kustomization } from '../fixtures.js'
import type { Files } from '../repository.js'
import type { Layout } from './cases.js'
import { manifestsOf, type Has } from './manifests.js'
import { setOf } from './sets.js'

/** Where one case lives. `name` is that of its target, its namespace and its folder. */
export interface Site {
  name: string
  url: string
  /** The namespace of the GitRepository, and the label of the clusters. */
  scene: string
  has: Has
  /** A chart's. */
  version: string
  /** The address of the case's own Helm repository. */
  charts: string
}

export interface Built {
  /** Below the case's folder. */
  files: Files
  links?: Record<string, string>
  /** The name under which the folder `chart` is also published. */
  published?: string
  /** The target, and then what else its parent applies for it. */
  objects: [KubeObject, ...KubeObject[]]
}

const IMAGE = { name: 'lab/ready', newName: 'lab/mirror' }
const patchOf = (path: string, value: number): object => ({
  target: { kind: 'Deployment' },
  patch: JSON.stringify([{ op: 'add', path, value }]),
})

export function build(layout: Layout, site: Site): Built {
  const built = {
    'argo-directory': directory,
    'argo-kustomize': argoKustomize,
    'argo-helm': argoHelm,
    'argo-set': setOf,
    'flux-kustomization': fluxKustomization,
    'flux-generated': fluxGenerated,
    'flux-release': fluxRelease,
  }[layout](site)
  return { ...built, files: { ...built.files, 'README.md': site.has('readme') ? 'New' : 'Old' } }
}

function below(folder: string, files: Files): Files {
  return mapKeys(files, (_, name) => `${folder}/${name}`)
}

/** `lender` is a second source. */
function appOf({ name, url, has }: Site, path: string, own: object, lender?: object): KubeObject {
  const source = { repoURL: url, path: `${name}/${path}`, targetRevision: 'main', ...own }
  const options = {
    respectIgnored: 'RespectIgnoreDifferences=true',
    serverSide: 'ServerSideApply=true',
    outOfSyncOnly: 'ApplyOutOfSyncOnly=true',
    forceOption: 'Force=true',
    replaceOption: 'Replace=true',
  }
  return application(name, url, name, {
    ...(lender ? { source: undefined, sources: [source, lender] } : { source }),
    syncPolicy: {
      automated: { prune: !has('noPrune') },
      retry: { limit: 0 },
      syncOptions: Object.entries(options).flatMap(([feature, option]) => (has(feature) ? option : [])),
    },
    ignoreDifferences: has('ignoreReplicas')
      ? [{ group: 'apps', kind: 'Deployment', jsonPointers: ['/spec/replicas'] }]
      : undefined,
  })
}

/** Under `link`, one manifest lies elsewhere in the repository. */
function plainFolder(has: Has, manifests: Files): Pick<Built, 'files' | 'links'> {
  const { 'settings.yaml': settings = null, ...rest } = manifests
  const files = {
    ...below('app', {
      ...rest,
      ...(has('broken') && { 'broken.yaml': 'apiVersion: v1\nkind: [\nmetadata: {' }),
    }),
    [has('link') ? 'shared/settings.yaml' : 'app/settings.yaml']: settings,
  }
  return { files, links: has('link') ? { 'app/settings.yaml': '../shared/settings.yaml' } : {} }
}

function directory(site: Site): Built {
  const source = site.has('exclude') ? { directory: { exclude: '{old,extra}.yaml' } } : {}
  return { ...plainFolder(site.has, manifestsOf(site.has, 'argo')), objects: [appOf(site, 'app', source)] }
}

function overlay(has: Has, manifests: Files): Files {
  const chart = {
    name: 'cache',
    releaseName: 'cache',
    valuesInline: { size: has('inflatedValue') ? 'large' : 'small' },
  }
  return {
    ...below('base', { ...manifests, 'kustomization.yaml': { resources: Object.keys(manifests) } }),
    'app/kustomization.yaml': {
      resources: ['../base', ...(has('broken') ? ['gone.yaml'] : [])],
      nameSuffix: has('suffix') ? '-b' : undefined,
      images: has('overlayImage') ? [{ name: 'lab/ready', newTag: 'v3' }] : undefined,
      patches: has('overlayPatch') ? [patchOf('/spec/minReadySeconds', 5)] : undefined,
      components: has('component') ? ['./metrics'] : undefined,
      configMapGenerator: has('generator')
        ? [{ name: 'made', literals: [`colour=${has('generatorValue') ? 'red' : 'blue'}`] }]
        : undefined,
      helmCharts: has('inflated') ? [chart] : undefined,
    },
    'app/metrics/kustomization.yaml': {
      apiVersion: 'kustomize.config.k8s.io/v1alpha1',
      kind: 'Component',
      resources: ['metrics.yaml'],
    },
    'app/metrics/metrics.yaml': configMap('metrics', { path: '/metrics' }),
    ...(has('inflated') && {
      'app/charts/cache/Chart.yaml': { apiVersion: 'v2', name: 'cache', version: '1.0.0' },
      'app/charts/cache/values.yaml': { size: 'none' },
      'app/charts/cache/templates/a.yaml': configMap('cache', { size: '{{ .Values.size }}' }),
    }),
  }
}

function argoKustomize(site: Site): Built {
  const { has } = site
  const kustomize = {
    images: has('specImage') ? [`${IMAGE.name}=${IMAGE.newName}:v4`] : undefined,
    patches: has('specPatch') ? [patchOf('/spec/revisionHistoryLimit', 4)] : undefined,
    commonAnnotations: has('specLabel') ? { owner: 'platform' } : undefined,
    namePrefix: has('specPrefix') ? 'a-' : undefined,
  }
  return { files: overlay(has, manifestsOf(has, 'argo')), objects: [appOf(site, 'app', { kustomize })] }
}

function fluxKustomization({ name, scene, has }: Site, own: object = {}): Built {
  const manifests = {
    ...manifestsOf(has, 'kustomize'),
    'region.yaml': configMap('region', { name: '${REGION:=none}' }),
  }
  const { files, links } =
    has('plain') || has('link') ? plainFolder(has, manifests) : { files: overlay(has, manifests), links: {} }
  const substitutes = has('substitute') || has('substituteFrom')
  const target = kustomization(name, name, {
    sourceRef: { kind: 'GitRepository', name: 'repo', namespace: scene },
    path: `./${name}/app`,
    prune: !has('noPrune'),
    force: has('force'),
    images: has('specImage') ? [IMAGE] : undefined,
    patches: has('specPatch') ? [patchOf('/spec/revisionHistoryLimit', 4)] : undefined,
    commonMetadata: has('specLabel') ? { labels: { owner: 'platform' } } : undefined,
    namePrefix: has('specPrefix') ? 'a-' : undefined,
    postBuild: substitutes
      ? {
          substitute: has('substitute') ? { REGION: 'north' } : undefined,
          substituteFrom: has('substituteFrom')
            ? [{ kind: 'ConfigMap', name: 'parents-variables' }]
            : undefined,
        }
      : undefined,
    ...own,
  })
  return {
    files: {
      ...files,
      ...(has('sourceIgnore') && { '.sourceignore': '/*\n!/app/\n!/base/\n/app/old.yaml\n' }),
    },
    links,
    objects: [target, inNamespace(name, configMap('parents-variables', { REGION: 'south' }))],
  }
}

function fluxGenerated(site: Site): Built {
  const { name, scene, has } = site
  const built = fluxKustomization(site, { sourceRef: { kind: 'ExternalArtifact', name }, path: './prod' })
  const copy = [
    ...(has('plain') ? [] : [{ from: `@repo/${name}/base/**`, to: '@artifact/base/' }]),
    {
      from: `@repo/${name}/app/**`,
      to: '@artifact/prod/',
      exclude: has('exclude') ? ['old.yaml'] : undefined,
    },
  ]
  const generator = {
    apiVersion: 'source.extensions.fluxcd.io/v1beta1',
    kind: 'ArtifactGenerator',
    metadata: { name, namespace: name },
    spec: {
      sources: [{ alias: 'repo', kind: 'GitRepository', name: 'repo', namespace: scene }],
      artifacts: [{ name, copy }],
    },
  }
  return { ...built, objects: [...built.objects, generator] }
}

function chartNameOf(has: Has): string {
  return has('chartName') ? 'store' : 'shop'
}

function chartOf({ has, version }: Site, engine: 'argo' | 'helm'): Files {
  const values = configMap('values', {
    url: `nats://{{ .Values.host }}:4222/${has('random') ? '{{ randAlphaNum 12 }}' : 'shop'}`,
    size: '{{ .Values.size }}',
    tier: '{{ .Values.db.tier }}',
    ...(has('isUpgrade') && { upgrade: 'is {{ .Release.IsUpgrade }}' }),
    ...(has('chartLabel') && { chart: '{{ .Chart.Name }}-{{ .Chart.Version }}' }),
  })
  const found = configMap('found', {
    phase: '{{ dig `status` `phase` `none` (lookup `v1` `Namespace` `` `default`) }}',
  })
  return below('chart', {
    'Chart.yaml': { apiVersion: 'v2', name: chartNameOf(has), version },
    'values.yaml': { host: has('host') ? 'queue-b' : 'queue-a', size: 'default', db: { tier: 'default' } },
    'envs/top.yaml': { size: has('topValue') ? 'top-2' : 'top-1' },
    'envs/eu/nested.yaml': { size: has('nestedValue') ? 'nested-2' : 'nested-1' },
    ...below('templates', {
      ...manifestsOf(has, engine),
      'values.yaml': values,
      'named.yaml': configMap('{{ .Release.Name }}-named', { a: 'b' }),
      ...(has('revisionJob') && {
        'run.yaml': job('run-{{ .Release.Revision }}', 'lab/run:v1', { spec: { suspend: true } }),
      }),
      ...(has('lookup') && { 'found.yaml': found }),
      ...(has('broken') && { 'broken.yaml': '{{ include "gone" . }}' }),
    }),
  })
}

function argoHelm(site: Site): Built {
  const { name, url, has, version, charts } = site
  const published = has('published') ? chartNameOf(has) : undefined
  const home = has('lentValues') ? `$config/${name}/chart/` : ''
  const helm = {
    releaseName: has('releaseName') ? 'other' : undefined,
    valueFiles: has('valueFiles') ? [`${home}envs/**/*.yaml`] : undefined,
    valuesObject: has('inlineValue') ? { db: { tier: 'inline' } } : undefined,
    parameters: has('parameter') ? [{ name: 'db.tier', value: 'parameter' }] : undefined,
  }
  const chart = published && { repoURL: charts, chart: published, path: undefined, targetRevision: version }
  const lender = home ? { repoURL: url, targetRevision: 'main', ref: 'config' } : undefined
  return {
    files: chartOf(site, 'argo'),
    published,
    objects: [appOf(site, 'chart', { ...chart, helm }, lender)],
  }
}

function fluxRelease(site: Site): Built {
  const { name, scene, has, version, charts } = site
  const published = has('published') ? chartNameOf(has) : undefined
  const home = published ? '' : `${name}/chart/`
  const chart = published
    ? { chart: published, version, sourceRef: { kind: 'HelmRepository', name: 'charts' } }
    : { chart: `./${name}/chart`, sourceRef: { kind: 'GitRepository', name: 'repo', namespace: scene } }
  const from = { kind: 'ConfigMap', name: 'parents-values' }
  const release = fluxObject('HelmRelease', name, name, {
    chart: {
      spec: {
        ...chart,
        reconcileStrategy: has('byRevision') ? 'Revision' : undefined,
        valuesFiles: has('valueFiles')
          ? ['values', 'envs/top', 'envs/eu/nested'].map((it) => `${home}${it}.yaml`)
          : undefined,
      },
    },
    releaseName: has('releaseName') ? `${name}-other` : undefined,
    storageNamespace: has('storage') ? scene : undefined,
    values: has('inlineValue') ? { db: { tier: 'inline' } } : undefined,
    valuesFrom: [
      ...(has('parameter') ? [{ ...from, valuesKey: 'tier', targetPath: 'db.tier' }] : []),
      ...(has('valuesFrom') ? [from] : []),
    ],
    postRenderers: has('specImage') ? [{ kustomize: { images: [IMAGE] } }] : undefined,
    commonMetadata: has('specLabel') ? { labels: { owner: 'platform' } } : undefined,
    install: { disableWait: true },
    upgrade: { disableWait: true },
  })
  const values = {
    tier: 'parameter',
    'values.yaml': `db: {tier: ${has('valuesFromValue') ? 'whole-2' : 'whole-1'}}`,
  }
  const repository = published ? [fluxObject('HelmRepository', 'charts', name, { url: charts })] : []
  return {
    files: chartOf(site, 'helm'),
    published,
    objects: [release, inNamespace(name, configMap(from.name, values)), ...repository],
  }
}
