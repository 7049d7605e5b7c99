import { uniq } from 'es-toolkit/array'
import type { Sharing } from '../edit/files.js'
import { imagesNamedIn } from '../edit/image-values.js'
import type { Checkout, Tips } from '../edit/tips.js'
import type { Edit } from '../edit/yaml-edit.js'
import type { ImageOverride } from '../model/inputs.js'
import { keyOfAddress, type KubeObject, type Ref } from '../model/objects.js'
import type { GitRevision } from '../model/source.js'
import type { Check } from '../verdict/check.js'
import type { Task } from './task.js'

export interface LocatedEdit {
  files: Checkout
  edit: Edit
}

export interface EditRequest {
  tips: Tips
  wanted: ImageOverride
  /** The versions of the image that the part renders now, with those that are to stay. */
  running: readonly string[]
  sharingOf: (files: Checkout, file: string) => Sharing
}

/** One source of a target's objects. */
export interface Part {
  render(tips: Tips): Promise<KubeObject[]>
  /** The ways to set the image, the better one first. The next is tried if a render shows that one falls short. */
  edits(request: EditRequest): Promise<LocatedEdit[][]>
}

/** The tip of a branch that is to be written to. */
export interface BranchView {
  files: Checkout
  /** Its repository, at that commit. */
  at: GitRevision
  /** The address that this run reaches a repository at, which a manifest may spell otherwise. */
  urlOf(url: string): string
  isFollowedBy(git: GitRevision): Promise<boolean>
  /** Finds the sources and settings that a reader refers to. */
  lookup(ref: Ref): Promise<KubeObject | undefined>
}

/** Something that is deployed from files of one branch. */
export interface Reader {
  ref: Ref
  /** As that of `GitSources`. */
  scope: string
  /** Those that it builds. */
  folders: string[]
  reads: (file: string) => boolean
  render: (tips: Tips) => Promise<KubeObject[]>
}

/** A controller's object, with a task in its cluster. */
export interface LiveObject {
  task: Task
  object: KubeObject
}

/** Where in Git a target's images are set, and what a commit there needs of its controller. */
export interface GitSources {
  ref: Ref
  /** The paths that it reads. They tell it from its namesake in another cluster. */
  scope: string
  /** Where its images may be set. */
  homes: GitRevision[]
  parts: Part[]
  /** The target's own object and then, for a HelmRelease, the Kustomization that applies it. */
  objects: LiveObject[]
  /** Of the objects that it renders without one. */
  namespace: string
  /** Throws if a suspension or a sync window would keep a commit from being deployed. */
  refuseIfHeld(occasion: { isChild: boolean; heedsWindows: boolean }): Promise<void>
  /** What the driver's own proof leaves open about the commits that the task expects. */
  hasCommit?(task: Task): Promise<Check[]>
  /** Ends work on these commits, which would keep their revert waiting. */
  abandon?(task: Task, commits: readonly string[]): Promise<void>
}

/** Tells a target from every other, also from a namesake that reads the same paths in another cluster. */
export function idOfTarget({ objects: [own], ref }: GitSources): string {
  return keyOfAddress({ ...ref, cluster: own?.task.cluster.id ?? '' })
}

/** The images of each part's containers, and those of these `names` wherever else it has them. */
export async function imagesAt(
  { parts }: GitSources,
  tips: Tips,
  names: readonly string[] = [],
): Promise<string[][]> {
  const imagesOf = async (part: Part): Promise<string[]> =>
    uniq((await part.render(tips)).flatMap((it) => imagesNamedIn(it, names)))
  return Promise.all(parts.map(imagesOf))
}
