import type { KubeObject } from '../../src/model/objects.js'
import { application, configMap } from '../fixtures.js'
import type { Files } from '../repository.js'
import type { Built, Site } from './layouts.js'

/** An ApplicationSet with an Application for each folder of `apps`. */
export function setOf(site: Site): Built {
  const { name, url, has } = site
  const isGo = ['goTemplate', 'strict', 'functions', 'templatePatch'].some(has)
  const named = (key: string): string => `{{${isGo ? '.' : ''}${key}}}`
  const folder = has('functions')
    ? '{{ .path.basename | trimPrefix "x" | normalize }}'
    : named('path.basename')
  const path = `${named(isGo ? 'path.path' : 'path')}/deploy`
  const { spec } = application('', url, name, {
    source: { repoURL: url, path, targetRevision: 'main' },
    syncPolicy: { automated: { prune: true } },
  })
  const annotations = {
    ...(has('fileGenerator') && { build: isGo ? '{{ index . "build" | default "none" }}' : named('build') }),
    ...(has('clusters') && { zone: named('values.zone'), ring: named('metadata.labels.ring') }),
    ...(has('merge') && { owner: isGo ? '{{ dig "owner" "nobody" . }}' : named('owner') }),
  }
  const patch =
    '{{ if eq .path.basename "one" }}\nspec:\n  revisionHistoryLimit: 3\n{{ end }}\nmetadata:\n  labels: {patched: "{{ len .path.segments }}"}'
  const set = {
    ...application(name, '', ''),
    kind: 'ApplicationSet',
    spec: {
      goTemplate: isGo,
      goTemplateOptions: has('strict') ? ['missingkey=error'] : undefined,
      generators: [generatorOf(site, named, isGo)],
      template: { metadata: { name: `${name}-${folder}`, annotations }, spec },
      templatePatch: has('templatePatch') ? patch : undefined,
      syncPolicy: has('preserve') ? { preserveResourcesOnDeletion: true } : undefined,
    },
  }
  return { files: filesOf(site), objects: [set] }
}

function generatorOf({ name, url, scene, has }: Site, named: (key: string) => string, isGo: boolean): object {
  const patterns = ['apps', 'more'].map((it) => ({
    path: `${name}/${it}/*${has('fileGenerator') ? '/config.yaml' : ''}`,
  }))
  // A matrix holds no matrix that holds another.
  const isFilled = has('filledRepository') && !has('clusters')
  const git = {
    git: {
      repoURL: isFilled ? named('repo') : url,
      revision: 'main',
      [has('fileGenerator') ? 'files' : 'directories']: patterns,
      values: { folder: named('path.basename') },
    },
    selector: has('selector')
      ? { matchExpressions: [{ key: 'path.basename', operator: 'NotIn', values: ['two'] }] }
      : undefined,
  }
  const clusters = {
    clusters: {
      selector: { matchLabels: { scene, ring: 'first' } },
      values: { zone: `zone-of-${named('name')}` },
    },
  }
  const outer = isFilled ? { list: { elements: [{ repo: url }] } } : has('clusters') && clusters
  const base = outer ? { matrix: { generators: [outer, git] } } : git
  if (!has('merge')) return base
  const key = isGo ? { values: { folder: 'one' } } : { 'values.folder': 'one' }
  const list = { list: { elements: [{ ...key, owner: 'platform' }] } }
  return {
    merge: {
      mergeKeys: [isGo ? 'path' : 'values.folder'],
      generators: [base, isGo ? { git: { ...git.git, repoURL: url, values: { extra: 'merged' } } } : list],
    },
  }
}

function filesOf({ has }: Site): Files {
  const folders = [
    'apps/one',
    !has('noFolder') && 'apps/two',
    has('newFolder') && 'apps/three',
    has('commentOnly') && 'apps/four',
    has('twice') && 'more/one',
    has('badName') && 'apps/Five_',
  ].filter((it) => it !== false)
  const entries = folders.flatMap((folder): [string, Files[string]][] => [
    [
      `${folder}/config.yaml`,
      folder === 'apps/four'
        ? '# Nothing yet.\n'
        : { build: has('bigNumber') ? 1234567 : 12, tier: has('tier') ? 'gold' : 'plain' },
    ],
    [
      `${folder}/deploy/a.yaml`,
      configMap(folder.toLowerCase().replace(/\W|_/g, ''), { value: has('memberValue') ? 'two' : 'one' }),
    ],
  ])
  return Object.fromEntries(entries)
}

/** Two clusters for the generator to choose from. Nothing is deployed to them. */
export function clustersOf(scene: string, server: string): KubeObject[] {
  return ['first', 'second'].map((ring) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: {
      name: `${scene}-${ring}`,
      namespace: 'argocd',
      labels: { 'argocd.argoproj.io/secret-type': 'cluster', scene, ring },
    },
    stringData: { name: `${scene}-${ring}`, server: `${server}/${scene}-${ring}`, config: '{}' },
  }))
}
