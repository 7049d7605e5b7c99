import { Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import { deleteRelease } from '../../engines/manifests/delete.js'
import type { Item } from '../../engines/manifests/items.js'
import { recordRefOf } from '../../engines/manifests/ownership.js'
import { ReleaseRecord } from '../../engines/manifests/record.js'
import { deleteAndWait } from '../../engines/manifests/removal.js'
import type { Task } from '../../engines/task.js'
import type { GitHub } from '../../github/client.js'
import { retireDeployments } from '../../github/deployment.js'
import { annotationOf, describe, identityOf, refOf, type KubeObject } from '../../model/objects.js'
import { succeeded, type ResourceReport, type Verdict } from '../../model/report.js'
import { attempt } from '../../report/github-reporter.js'
import { ANNOTATIONS } from './identity.js'

/** Controllers' objects go first, or they would fill the namespace again, or hang on a namespace that is going. */
export async function tearDown(
  task: Task,
  github: GitHub,
  namespace: KubeObject,
  manifests: Item[] = [],
): Promise<Verdict> {
  let resources: ResourceReport[] = []
  if (await task.cluster.get(recordRefOf(task.target))) {
    const releaseTask: Task = {
      ...task,
      request: { ...task.request, operation: 'delete', resources: [], pruneKinds: ['PersistentVolumeClaim'] },
      // The namespace takes along what the release would keep, so its warnings would mislead.
      warn: () => {},
      publish: (progress) => {
        resources = progress.resources ?? resources
        task.publish(progress)
      },
    }
    const verdict = await deleteRelease(releaseTask, namespace.metadata.deletionTimestamp ? [] : manifests)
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
  const ref = identityOf(refOf(namespace))
  await deleteAndWait(task, [{ ref, live: namespace }], 'Background')
  const rows = resources.map((row): ResourceReport =>
    row.action === 'skipped' && row.namespace === ref.name
      ? { ...row, action: 'pruned', message: undefined }
      : row,
  )
  task.publish({ resources: [...rows, { ...ref, action: 'pruned' }], changed: true })

  if (annotationOf(namespace, ANNOTATIONS.environment)) {
    await attempt('The deployment was not marked inactive', task.warn, () =>
      retireDeployments(github, ref.name, 'The preview was removed'),
    )
  }
  return succeeded(`The preview in ${ref.name} was removed.`)
}
