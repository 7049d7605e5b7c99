import { gunzipSync, gzipSync } from 'node:zlib'
import { Refusal } from '../../base/errors.js'
import { hasStatus, tolerate } from '../../clients/http/api-error.js'
import { Feed } from '../../clients/kube/feed.js'
import { describe, type KubeObject, type Ref } from '../../model/objects.js'
import type { Action } from '../../model/report.js'
import { deleteGuarded } from '../../deletion/door.js'
import { Guard } from '../../deletion/guard.js'
import type { Task, Reach } from '../../target/task.js'
import { applySetId, recordRefOf } from './ownership.js'
import { releasePolicy } from './deletion-policy.js'

export interface Entry extends Omit<Ref, 'version'> {
  wave?: number
  /** Its phase, for a hook. */
  hook?: string
  /** Absent from when a run means to write the object until it has said what happened. */
  uid?: string
  action?: Action
  error?: string
  /** It left the manifests, and was not removed. */
  isDeparted?: boolean
}

export interface Release {
  version: number
  phase: 'applying' | 'deployed' | 'failed' | 'deleting' | 'deleted'
  /** The id of the run that holds the release, and when that run began. */
  run: string
  startedAt: string
  hasDeleteHooks: boolean
  objects: Entry[]
}

interface ConfigMap extends KubeObject {
  data?: Record<string, string | undefined>
  binaryData?: Record<string, string | undefined>
}

const FORMAT = '1'
const ID = 'applyset.kubernetes.io/id'
/** A ConfigMap holds 1 MiB, so a longer list is stored compressed. */
const MOST_PLAIN_BYTES = 256 * 1024

/** The ConfigMap that tracks a release, and is the lock between runs. docs/reference/manifests.md has its format. */
export class ReleaseRecord {
  readonly #feed: Feed<ConfigMap>
  readonly #run: string
  readonly #startedAt: string
  #first?: Release
  #isClaimed = false

  private constructor(private readonly task: Task) {
    this.#feed = new Feed(task.cluster, recordRefOf(task.target), task.wakeup)
    this.#run = task.newId()
    this.#startedAt = new Date(task.clock.now()).toISOString()
  }

  static async read(task: Task): Promise<ReleaseRecord> {
    const record = new ReleaseRecord(task)
    await record.#feed.reread()
    record.#first = record.release
    return record
  }

  /** The entries as this run first read them. */
  get firstObjects(): Entry[] {
    return this.#first?.objects ?? []
  }

  get release(): Release | undefined {
    const { current, ref } = this.#feed
    if (!current) return undefined
    if (current.metadata.labels?.[ID] !== applySetId(this.task.target)) {
      throw new Refusal(`${describe(ref)} exists and is not this release's record. Choose another "release".`)
    }
    return parseRecord(current)
  }

  /** Makes this run the holder, before it writes any object. `objects` must keep what earlier runs may have written. */
  async claim(
    phase: Release['phase'],
    change: (earlier: Entry[]) => Pick<Release, 'objects' | 'hasDeleteHooks'>,
  ): Promise<number> {
    await this.#write(() => {
      const earlier = this.release
      if (earlier?.run === this.#run) return undefined
      if (earlier && earlier.run !== this.#first?.run && earlier.startedAt > this.#startedAt)
        throw this.#superseded()
      return {
        ...change(earlier?.objects ?? []),
        version: (earlier?.version ?? 0) + 1,
        phase,
        run: this.#run,
        startedAt: this.#startedAt,
      }
    })
    this.#isClaimed = true
    await this.#feed.follow(false)
    return this.release?.version ?? 0
  }

  /** By the watch, which is cheap enough to ask before every write. */
  requireHeld(): void {
    if (this.#isClaimed && this.#feed.current?.data?.run !== this.#run) throw this.#superseded()
  }

  /** By a direct read, before each wave and each prune. */
  async confirmHeld(): Promise<void> {
    await this.#feed.reread()
    this.requireHeld()
  }

  async finish(phase: Release['phase'], objects: Entry[]): Promise<void> {
    await this.#write(() => {
      this.requireHeld()
      const release = this.release
      return release && { ...release, phase, objects }
    })
  }

  async remove(): Promise<void> {
    await this.confirmHeld()
    const whyNotOwn = (record: ConfigMap): string | undefined =>
      record.data?.run === this.#run ? undefined : 'a newer run holds it'
    const guard = new Guard(this.task, { ...releasePolicy(this.task, 'tidy'), whyNotOwn })
    if (this.#feed.current && (await deleteGuarded(guard, this.#feed.current))) throw this.#superseded()
  }

  #superseded(): Superseded {
    return new Superseded('a newer run has taken over this release, so this one stopped.')
  }

  async #write(build: () => Release | undefined): Promise<void> {
    for (;;) {
      const seen = this.#feed.current
      const release = build()
      if (!release) return
      const record = toRecord(this.task.target, release)
      try {
        // A merge patch needs a null for the encoding that is not in use.
        const patch = {
          metadata: { ...record.metadata, resourceVersion: seen?.metadata.resourceVersion },
          data: { objects: null, ...record.data },
          binaryData: record.binaryData ?? null,
        }
        return this.#feed.accept(
          await (seen ? this.task.cluster.patch(this.#feed.ref, patch) : this.task.cluster.create(record)),
        )
      } catch (error) {
        if (!hasStatus(error, 409) && !(seen && hasStatus(error, 404))) throw error
        await this.#feed.reread()
      }
    }
  }
}

export class Superseded extends Refusal {}

/** The names of the other records in a namespace, as far as they may be listed. */
export async function otherReleasesIn({ cluster, target }: Reach, namespace: string): Promise<string[]> {
  const scope = {
    group: '',
    kind: 'ConfigMap',
    namespace,
    labelSelector: `${ID},${ID}!=${applySetId(target)}`,
  }
  const records = await cluster.list(scope, { metadataOnly: true }).catch(tolerate(403))
  return (records ?? []).map(({ metadata }) => metadata.name.replace(/^gitops-sync-/, ''))
}

export function toRecord(
  target: Ref,
  { objects, version, phase, run, startedAt, hasDeleteHooks }: Release,
): ConfigMap {
  const { name, namespace } = recordRefOf(target)
  const distinct = (values: string[]): string => [...new Set(values)].sort().join(',')
  const annotations = {
    'applyset.kubernetes.io/tooling': 'gitops-sync/v1',
    'applyset.kubernetes.io/contains-group-kinds': distinct(
      objects.map(({ kind, group }) => (group ? `${kind}.${group}` : kind)),
    ),
    'applyset.kubernetes.io/additional-namespaces': distinct(
      objects.map((it) => it.namespace).filter((it) => it && it !== namespace),
    ),
  }
  const list = JSON.stringify(objects)
  const isPlain = list.length <= MOST_PLAIN_BYTES
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name, namespace, labels: { [ID]: applySetId(target) }, annotations },
    data: {
      format: FORMAT,
      version: String(version),
      phase,
      run,
      startedAt,
      hasDeleteHooks: String(hasDeleteHooks),
      ...(isPlain && { objects: list }),
    },
    binaryData: isPlain ? undefined : { 'objects.gz': gzipSync(list).toString('base64') },
  }
}

export function parseRecord({ data = {}, binaryData, metadata }: ConfigMap): Release {
  const label = `its record, ConfigMap ${metadata.namespace}/${metadata.name},`
  if (data.format !== FORMAT)
    throw new Refusal(`${label} has format ${data.format}, which needs a newer gitops-sync.`)
  try {
    const list =
      data.objects ?? gunzipSync(Buffer.from(binaryData?.['objects.gz'] ?? '', 'base64')).toString()
    const { phase, run = '', startedAt = '' } = data
    const objects = JSON.parse(list) as Entry[]
    return {
      version: Number(data.version),
      phase: phase as Release['phase'],
      run,
      startedAt,
      hasDeleteHooks: data.hasDeleteHooks === 'true',
      objects,
    }
  } catch {
    throw new Refusal(
      `${label} is damaged. If it is deleted, the next apply tracks the manifests anew, but not what left them.`,
    )
  }
}
