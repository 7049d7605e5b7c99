import type { KubeObject } from '../../model/objects.js'
import type { GitRevision } from '../../model/source.js'
import type { ApplicationStatus } from './application.js'
import type { IgnoredDifference } from './ignored-differences.js'

type Patterns = { path: string; exclude?: boolean }[]

export interface GitGenerator {
  repoURL: string
  revision?: string
  directories?: Patterns
  files?: Patterns
}

export interface SetGenerator {
  list?: { elements?: object[] }
  git?: GitGenerator
  matrix?: { generators?: SetGenerator[] }
  merge?: { generators?: SetGenerator[] }
}

export function gitGeneratorsIn(generators: readonly SetGenerator[] = []): GitGenerator[] {
  return generators.flatMap(({ git, matrix, merge }) => git ?? gitGeneratorsIn((matrix ?? merge)?.generators))
}

export function revisionOf({ repoURL, revision }: GitGenerator): GitRevision {
  return { url: repoURL, revision: revision || 'HEAD' }
}

export type ApplicationSet = KubeObject<
  {
    generators?: SetGenerator[]
    template?: object
    templatePatch?: string
    strategy?: { type?: string }
    syncPolicy?: { applicationsSync?: string }
    ignoreApplicationDifferences?: IgnoredDifference[]
    preservedFields?: { annotations?: string[] }
  },
  Pick<ApplicationStatus, 'resources'>
>

export function hasStages(set: ApplicationSet | undefined): boolean {
  return set?.spec?.strategy?.type === 'RollingSync'
}
