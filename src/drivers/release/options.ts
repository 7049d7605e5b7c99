import type { IntentTo } from '../../model/request.js'
import type { Task } from '../../target/task.js'

/** How a release's objects are read, written and removed. Each operation sets what it takes, and the rest is off. */
export interface ReleaseOptions extends Omit<IntentTo<'apply'>, 'is'> {
  /** Its rows get their diffs. */
  showsDiff: boolean
  /** Names the step in a refusal, if it may not adopt an object that exists. */
  neverAdopts?: 'a preview' | 'deleting'
  /** A kustomization's output is moved to the release's namespace, and `variables` serve other inputs too. */
  isPreview: boolean
}

export interface ReleaseTask extends Task {
  readonly options: ReleaseOptions
}

const OFF: ReleaseOptions = {
  manifests: [],
  variables: new Map(),
  images: [],
  prune: false,
  pruneKinds: [],
  force: false,
  skipHooks: false,
  dryRun: false,
  createNamespace: false,
  restrictNamespace: false,
  takeOwnership: false,
  showsDiff: false,
  isPreview: false,
}

export function withOptions(task: Task, options: Partial<ReleaseOptions>): ReleaseTask {
  return { ...task, options: { ...OFF, ...options } }
}
