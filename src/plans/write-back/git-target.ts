import type { Edit } from '../../edit/yaml-edit.js'
import type { Task } from '../../target/task.js'
import type { KubeObject, Ref } from '../../model/objects.js'
import type { ImageOverride } from '../../model/request.js'
import type { GitRevision } from '../../model/source.js'
import type { Check } from '../../verdict/check.js'
import type { Checkout, Tips } from './tips.js'

export interface LocatedEdit {
  files: Checkout
  edit: Edit
}

/** One source of a target's objects. */
export interface Part {
  render(tips: Tips): Promise<KubeObject[]>
  /** `running` are the versions of the image that it renders now. */
  edits(tips: Tips, wanted: ImageOverride, running: readonly string[]): Promise<LocatedEdit[]>
}

/** An Application, Kustomization or HelmRelease, as far as a commit for it must know it. */
export interface GitTarget {
  ref: Ref
  /** The paths that it reads. They tell it from its namesake in another cluster. */
  scope: string
  /** Where its images may be set. */
  homes: GitRevision[]
  parts: Part[]
  /** What the engine's own proof leaves open about the commits that the task expects. */
  hasCommit?(task: Task): Promise<Check[]>
  /** Ends work on these commits, which would keep their revert waiting. */
  abandon?(task: Task, commits: readonly string[]): Promise<void>
}
