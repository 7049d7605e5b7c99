import type { KubeObject } from '../../model/objects.js'
import type { LabelSelector } from '../../model/label-selector.js'
import type { GitRevision } from '../../model/source.js'
import type { ApplicationStatus } from './application.js'
import type { IgnoredDifference } from './ignored-differences.js'

type Patterns = { path: string; exclude?: boolean }[]

export interface GitGenerator {
  repoURL: string
  revision?: string
  directories?: Patterns
  files?: Patterns
  pathParamPrefix?: string
  values?: Record<string, string>
}

export interface SetGenerator {
  selector?: LabelSelector
  list?: { elements?: Record<string, unknown>[]; elementsYaml?: string }
  clusters?: { selector?: LabelSelector; values?: Record<string, string>; flatList?: boolean }
  git?: GitGenerator
  matrix?: { generators?: SetGenerator[] }
  merge?: { generators?: SetGenerator[]; mergeKeys?: string[] }
}

export function gitGeneratorsIn(generators: readonly SetGenerator[] = []): GitGenerator[] {
  return generators.flatMap(({ git, matrix, merge }) => git ?? gitGeneratorsIn((matrix ?? merge)?.generators))
}

/** Inside a matrix, the other generator may give it its repository or revision. */
export function isTemplated({ repoURL, revision = '' }: GitGenerator): boolean {
  return (repoURL + revision).includes('{{')
}

export function revisionOf({ repoURL, revision }: GitGenerator): GitRevision {
  return { url: repoURL, revision: revision || 'HEAD' }
}

export type ApplicationSet = KubeObject<
  {
    generators?: SetGenerator[]
    template?: object
    templatePatch?: string
    goTemplate?: boolean
    goTemplateOptions?: string[]
    strategy?: { type?: string }
    syncPolicy?: { applicationsSync?: string; preserveResourcesOnDeletion?: boolean }
    ignoreApplicationDifferences?: IgnoredDifference[]
    preservedFields?: { annotations?: string[] }
  },
  Pick<ApplicationStatus, 'resources'>
>

export function hasStages(set: ApplicationSet | undefined): boolean {
  return set?.spec?.strategy?.type === 'RollingSync'
}
