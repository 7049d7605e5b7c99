import { fields, type Modelled } from '../../../diff/modelled.js'

/** What the runner renders of one source. Argo CD's server renders all of it. */
export const SOURCE: Modelled = [
  ...fields('repoURL targetRevision path chart ref name'),
  ...fields('recurse include exclude', 'directory'),
  ...fields(
    'releaseName namespace valueFiles ignoreMissingValueFiles values valuesObject version=v3',
    'helm',
  ),
  ...fields(
    'parameters.name parameters.value parameters.forceString fileParameters.name fileParameters.path',
    'helm',
  ),
  ...fields('skipCrds skipTests skipSchemaValidation kubeVersion apiVersions passCredentials', 'helm'),
  ...fields('images namePrefix nameSuffix namespace replicas.name replicas.count patches', 'kustomize'),
  ...fields('commonLabels forceCommonLabels labelWithoutSelector labelIncludeTemplates', 'kustomize'),
  ...fields('commonAnnotations forceCommonAnnotations commonAnnotationsEnvsubst', 'kustomize'),
  ...fields('components ignoreMissingComponents kubeVersion apiVersions', 'kustomize'),
]

const APART_FROM_SOURCES: Modelled = [
  ...fields('project info revisionHistoryLimit'),
  ...fields('server name namespace', 'destination'),
  ...fields(
    'group kind name namespace jsonPointers jqPathExpressions managedFieldsManagers',
    'ignoreDifferences',
  ),
  ...fields('syncOptions retry managedNamespaceMetadata', 'syncPolicy'),
  ...fields('enabled prune selfHeal allowEmpty', 'syncPolicy.automated'),
]

export const APPLICATION_ON_SERVER: Modelled = [...APART_FROM_SOURCES, 'source', 'sources']

export const APPLICATION_ON_RUNNER: Modelled = [
  ...APART_FROM_SOURCES,
  ...SOURCE.flatMap((field) => [`source.${field}`, `sources.${field}`]),
  ...SOURCE.filter((field) => !/^(chart|ref|name)$/.test(field)).map(
    (it) => `sourceHydrator.drySource.${it}`,
  ),
  ...fields('syncSource hydrateTo', 'sourceHydrator'),
]

/** Each generator is held against `GENERATOR` when the runner expands it. */
export const SET: Modelled = [
  ...fields('generators template templatePatch goTemplate goTemplateOptions strategy preservedFields'),
  ...fields('applyNestedSelectors'),
  ...fields('name jsonPointers jqPathExpressions', 'ignoreApplicationDifferences'),
  ...fields('applicationsSync preserveResourcesOnDeletion', 'syncPolicy'),
]

export const GENERATOR: Modelled = [
  ...fields('selector matrix.generators merge.generators merge.mergeKeys list.elements list.elementsYaml'),
  ...fields('selector values flatList', 'clusters'),
  ...fields('repoURL revision pathParamPrefix values requeueAfterSeconds', 'git'),
  ...fields('directories.path directories.exclude files.path files.exclude', 'git'),
]
