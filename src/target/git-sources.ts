import { uniq } from 'es-toolkit/array'
import type { Checkout, Tips } from '../edit/tips.js'
import type { Edit } from '../edit/yaml-edit.js'
import { imagesOf } from '../model/images.js'
import type { ImageOverride } from '../model/inputs.js'
import type { KubeObject, Ref } from '../model/objects.js'
import type { GitRevision } from '../model/source.js'
import type { Check } from '../verdict/check.js'
import type { Task } from './task.js'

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

/** Where in Git a target's images are set, and what a commit there needs of its controller. */
export interface GitSources {
  ref: Ref
  /** The paths that it reads. They tell it from its namesake in another cluster. */
  scope: string
  /** Where its images may be set. */
  homes: GitRevision[]
  parts: Part[]
  /** What the driver's own proof leaves open about the commits that the task expects. */
  hasCommit?(task: Task): Promise<Check[]>
  /** Ends work on these commits, which would keep their revert waiting. */
  abandon?(task: Task, commits: readonly string[]): Promise<void>
}

/** The images of each part. */
export async function imagesAt({ parts }: GitSources, tips: Tips): Promise<string[][]> {
  return Promise.all(parts.map(async (part) => uniq((await part.render(tips)).flatMap(imagesOf))))
}
