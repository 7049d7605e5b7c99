import type { KubeObject, Ref } from '../model/objects.js'
import type { Path } from '../model/paths.js'
import type { ManifestSet } from './manifest-set.js'
import type { Sampled } from './noise.js'

/** What a controller says of an object that it manages. */
export interface Listed {
  ref: Ref
  /**
   * `synced`: the cluster has it as the deployed source does. `unsure`: the controller does not vouch for that.
   * `extra`: it had left the source already.
   */
  state: 'synced' | 'unsure' | 'drifted' | 'absent' | 'extra'
}

/** What a controller's write does to an object, beyond applying the change that it has compared. */
export interface Handling {
  /** The fields that the comparison ignores are written all the same. */
  writesIgnored?: boolean
  /** Why the object is deleted and created again, though it could be patched. */
  whyRecreated?: string
  /** Why the write fails, where no dry run would show that. */
  whyRefused?: (live: KubeObject | undefined) => string | undefined
  /** Why the write may do less than the comparison shows. */
  whyUnsure?: string
}

/** What a comparison has found out about one object and its target. */
export interface Finding {
  /** The object's manifest as it is deployed. */
  previous: KubeObject | undefined
  differs: boolean
  /** Any of the target's objects differs. */
  targetDiffers: boolean
  live: () => Promise<KubeObject | undefined>
}

/** How a controller treats the objects of one target. */
export interface Rules {
  /** The name under which it applies. */
  manager: string
  /** The phases in which the object runs, if it is a hook. Empty if it is never applied. */
  hookOf(object: KubeObject): string | undefined
  /** Why the object stays when it leaves the source. `isUnsure`: only some versions of the controller heed that. */
  whyKept(object: KubeObject): { why: string; isUnsure?: boolean } | undefined
  /** Why the object is not updated once it exists. */
  whyUntouched(object: KubeObject, live?: KubeObject): string | undefined
  /** Whether it is deleted and created again when an immutable field changes. */
  replaces(object: KubeObject, live: KubeObject | undefined): boolean
  handlingOf?(object: KubeObject, finding: Finding): Promise<Handling>
  validates(object: KubeObject): boolean
  ignoredIn(object: KubeObject, live: KubeObject | undefined): Path[]
}

export interface Attempt {
  object: KubeObject
  live?: KubeObject
  /** The manifest that `object` succeeds. */
  previous?: KubeObject
  manager: string
  validates: boolean
}

export type DryRun =
  /** `outcome` is the object as the cluster would then have it, if that is known. */
  | { is: 'accepted'; outcome?: KubeObject }
  /** `isInvalid`: validation has refused it, perhaps only for what the live object holds. */
  | { is: 'refused'; why: string; immutableFields?: string; isInvalid?: boolean }
  | { is: 'unchecked'; why: string }

/** The cluster that a target deploys to, as far as the credentials reach. Nothing here changes it. */
export interface Destination {
  read(ref: Ref): Promise<KubeObject | undefined | 'unreadable'>
  dryRun(attempt: Attempt): Promise<DryRun>
}

export type Samples = Sampled<ManifestSet>

/** One target, before and after a proposal. */
export interface DiffSides {
  before: ManifestSet
  after: ManifestSet
  listed: ReadonlyMap<string, Listed>
  /** Renders once more, for a source that may make values up. */
  samples?: () => Promise<Samples | undefined>
  /** The Secrets whose values may have changed unseen. */
  hidden?: ReadonlySet<string>
  rules: Rules
  destination: Destination
}
