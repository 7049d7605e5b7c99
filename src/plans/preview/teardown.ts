import { Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import { deleteAndWait } from '../../deletion/door.js'
import { Guard } from '../../deletion/guard.js'
import { deleteRelease } from '../../drivers/release/delete.js'
import type { Item } from '../../drivers/release/items.js'
import { withOptions, type ReleaseOptions, type ReleaseTask } from '../../drivers/release/options.js'
import { hasMarkOf, homeOf, recordRefOf } from '../../drivers/release/ownership.js'
import { ReleaseRecord } from '../../drivers/release/record.js'
import type { GitHub } from '../../forge/client.js'
import { retireDeployments } from '../../forge/deployment.js'
import { annotationOf, describe, identityOf, keyOf, refOf, type KubeObject } from '../../model/objects.js'
import { succeeded, type ResourceReport, type Verdict } from '../../model/report.js'
import { attempt } from '../../report/github-reporter.js'
import type { Task } from '../../target/task.js'
import { previewPolicy, rowsOfContents } from './contents.js'
import { ANNOTATIONS } from './identity.js'

/** Controllers' objects go first, or they would fill the namespace again, or hang on a namespace that is going. */
export async function tearDown(
  task: Task & { options?: ReleaseOptions },
  github: GitHub,
  namespace: KubeObject,
  manifests: Item[] = [],
): Promise<Verdict> {
  const { target, options: { skipHooks = false } = {} } = task
  const ref = identityOf(refOf(namespace))
  const { release } = await ReleaseRecord.read(task)
  const policy = previewPolicy(target, namespace, release?.objects)
  const blocked = (why: string): Refusal =>
    new Refusal(`the namespace ${ref.name} stays: ${why}. Move or delete that by hand.`, 'blocked')
  // Asked before anything goes, so that a preview that must stay stays whole.
  const before = new Guard(task, policy)
  const obstacle = await before.whyKept(namespace)
  if (obstacle) throw blocked(obstacle)
  const { objects, unseen } = await before.contentsOf(ref.name)

  let resources: ResourceReport[] = []
  if (release) {
    const releaseTask: ReleaseTask = {
      ...withOptions(task, {
        skipHooks,
        pruneKinds: ['Namespace', 'PersistentVolumeClaim'],
        neverAdopts: 'deleting',
      }),
      // The namespace takes along what the release would keep, so its warnings would mislead.
      warn: () => {},
      publish: (progress) => {
        resources = progress.resources ?? resources
        task.publish(progress)
      },
    }
    const verdict = await deleteRelease(
      releaseTask,
      'foreground',
      namespace.metadata.deletionTimestamp ? [] : manifests,
    )
    if (verdict.result !== 'succeeded') return verdict
    // The record goes with the namespace, after which nothing would know of these.
    const outside =
      (await ReleaseRecord.read(task)).release?.objects.filter(
        (it) => it.namespace !== task.target.namespace,
      ) ?? []
    if (outside.length > 0)
      throw new Refusal(
        `${joinNames(outside.map(describe))} is protected from deletion, and would outlive the preview. Delete it by hand.`,
        'blocked',
      )
  }
  const [kept] = await deleteAndWait(task, new Guard(task, policy), [namespace], 'Background')
  if (kept) throw blocked(kept.why)
  const rows = resources.map((row): ResourceReport =>
    row.action === 'skipped' && row.namespace === ref.name
      ? { ...row, action: 'pruned', message: undefined }
      : row,
  )
  const known = new Set([...rows, recordRefOf(target)].map(keyOf))
  const others = rowsOfContents(
    target,
    objects.filter((object) => !known.has(keyOf(refOf(object)))),
  )
  const message =
    unseen.length > 0
      ? `with whatever it held of kinds that cannot be listed: ${joinNames(unseen)}`
      : undefined
  task.publish({ resources: [...rows, ...others, { ...ref, action: 'pruned', message }], changed: true })
  const foreign = objects
    .filter((it) => homeOf(it) && !hasMarkOf(target, it))
    .map((it) => describe(refOf(it)))
  if (foreign.length > 0)
    task.warn(`Objects of other releases went with the namespace ${ref.name}: ${joinNames(foreign)}.`)

  if (annotationOf(namespace, ANNOTATIONS.environment)) {
    await attempt('The deployment was not marked inactive', task.warn, () =>
      retireDeployments(github, ref.name, 'The preview was removed'),
    )
  }
  return succeeded(`The preview in ${ref.name} was removed.`)
}
