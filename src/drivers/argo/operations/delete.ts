import { Refusal } from '../../../base/errors.js'
import { joinNames } from '../../../base/text.js'
import { tolerate } from '../../../clients/http/api-error.js'
import { awaitDeletion } from '../../../deletion/await-gone.js'
import { applicationSetOf } from '../../../model/marks/argo.js'
import { annotationOf, describe, type Ref } from '../../../model/objects.js'
import { succeeded, type Verdict } from '../../../model/report.js'
import type { IntentTo } from '../../../model/request.js'
import { failing, pending, refuted } from '../../../verdict/check.js'
import { refTo, resourcesOf, type Application } from '../application.js'
import { comparisonError } from '../comparison.js'
import { fateUnder, withArgoCascade } from '../fate.js'
import { describeOperation } from '../operation-memory.js'
import type { WatchedApp } from '../watched-app.js'

export async function deleteApplication(app: WatchedApp, intent: IntentTo<'delete'>): Promise<Verdict> {
  const { task, feed } = app
  const { cascade, wait } = intent
  const set = applicationSetOf(app.now)
  if (set && !app.now.metadata.deletionTimestamp)
    throw new Refusal(`${describe(set)} would create it again. Change that set's generator instead.`)
  const resources = cascade === 'orphan' ? [] : resourcesOf(app.now).map(refTo)

  await app.argo.delete(feed, intent)
  if (wait === 'none') return succeeded(`${app.label} is being deleted.`)

  const unconfirmed = cascade === 'orphan' ? [] : await needingConfirmation(app, feed.last ?? app.first)
  await awaitDeletion(task, feed, { resources, source: app.reader }, (current) => {
    const what = 'Argo CD can delete it'
    const approvedAt = annotationOf(current, 'argocd.argoproj.io/deletion-approved') ?? ''
    const isApproved = Date.parse(approvedAt) >= Date.parse(current.metadata.deletionTimestamp ?? '')
    const why = `deletion needs confirmation (Delete=confirm) for ${joinNames(unconfirmed.map(describe))}. Confirm it in Argo CD.`
    if (unconfirmed.length > 0 && !isApproved) return refuted(what, why, { result: 'blocked' })
    const error = comparisonError(current, ['DeletionError'])
    const awaited = current.operation ? `${describeOperation(current.operation)} to end` : 'Argo CD'
    return error ? failing(what, error, { ask: app.reminder }) : pending(what, awaited, { ask: app.reminder })
  })
  return succeeded(
    `${app.label} is deleted${cascade === 'orphan' ? ', and its resources were left in place' : ''}.`,
  )
}

/** Argo CD sets the same flag for `Prune=confirm`, which does not hold up a deletion. */
async function needingConfirmation({ reader }: WatchedApp, app: Application): Promise<Ref[]> {
  const flagged = resourcesOf(app)
    .filter((resource) => resource.requiresDeletionConfirmation)
    .map(refTo)
  const live = await Promise.all(flagged.map(async (ref) => reader?.get(ref).catch(tolerate(403))))
  const finalized = withArgoCascade(app) as Application
  return flagged.filter(
    (ref, index) =>
      !live[index] || fateUnder(finalized, ref, 'delete', live[index]).is === 'needs confirming',
  )
}
