import { Refusal } from '../../base/errors.js'
import { Lasting } from '../../base/lasting.js'
import { joinNames } from '../../base/text.js'
import { tolerate } from '../../http/api-error.js'
import { annotationOf, describe, type Ref } from '../../model/objects.js'
import { succeeded, type Verdict } from '../../model/report.js'
import { awaitDeletion, deleteAsRead } from '../deletion.js'
import { refTo, resourcesOf, type Application } from './application.js'
import { comparisonError } from './comparison.js'
import { describeOperation } from './operation-memory.js'
import { applicationSetOf } from './owners.js'
import { Reminder } from './reminder.js'
import type { WatchedApp } from './watched-app.js'

const FINALIZER = 'resources-finalizer.argocd.argoproj.io'
const FINALIZERS = { foreground: [FINALIZER], background: [`${FINALIZER}/background`], orphan: [] }

export async function deleteApplication(app: WatchedApp): Promise<Verdict> {
  const { task, feed } = app
  const { cascade, wait, grace } = task.request
  const set = applicationSetOf(app.existing)
  if (set && !app.existing.metadata.deletionTimestamp)
    throw new Refusal(`${describe(set)} would create it again. Change that set's generator instead.`)
  const resources = cascade === 'orphan' ? [] : resourcesOf(app.existing).map(refTo)

  await deleteAsRead(task, feed, ({ metadata }) => {
    const finalizers = [
      ...(metadata.finalizers ?? []).filter((name) => !name.startsWith(FINALIZER)),
      ...FINALIZERS[cascade],
    ]
    // Once deletion has begun, finalizers can be taken away but not added.
    if (metadata.deletionTimestamp && cascade !== 'orphan') return undefined
    return finalizers.join() === (metadata.finalizers ?? []).join() ? undefined : { metadata: { finalizers } }
  })
  if (wait === 'none') return succeeded(`${app.label} is being deleted.`)

  const unconfirmed = cascade === 'orphan' ? [] : await needingConfirmation(app, feed.last ?? app.first)
  const lasting = new Lasting(task.wakeup, task.clock)
  const reminder = new Reminder(task)
  await awaitDeletion(task, feed, { resources, cluster: app.destination }, (current) => {
    const approvedAt = annotationOf(current, 'argocd.argoproj.io/deletion-approved') ?? ''
    if (
      unconfirmed.length > 0 &&
      !(Date.parse(approvedAt) >= Date.parse(current.metadata.deletionTimestamp ?? ''))
    ) {
      throw new Refusal(
        `deletion needs confirmation (Delete=confirm) for ${joinNames(unconfirmed.map(describe))}. Confirm it in Argo CD.`,
        'blocked',
      )
    }
    reminder.whileUnanswered()
    const error = comparisonError(current, ['DeletionError'])
    if (lasting.hasLasted('error', error !== undefined, grace)) throw new Refusal(error ?? '')
    return error ?? (current.operation && `${describeOperation(current.operation)} to end`)
  })
  return succeeded(
    `${app.label} is deleted${cascade === 'orphan' ? ', and its resources were left in place' : ''}.`,
  )
}

/** Argo CD sets the same flag for `Prune=confirm`, which does not hold up a deletion. */
async function needingConfirmation({ destination }: WatchedApp, app: Application): Promise<Ref[]> {
  const flagged = resourcesOf(app)
    .filter((resource) => resource.requiresDeletionConfirmation)
    .map(refTo)
  if (app.spec.syncPolicy?.syncOptions?.includes('Delete=confirm')) return flagged
  const live = await Promise.all(flagged.map(async (ref) => destination?.get(ref).catch(tolerate(403))))
  return flagged.filter(
    (_, index) =>
      !live[index] ||
      annotationOf(live[index], 'argocd.argoproj.io/sync-options')?.includes('Delete=confirm'),
  )
}
