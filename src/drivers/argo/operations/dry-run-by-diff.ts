import { count } from '../../../base/text.js'
import { compare } from '../../../diff/compare.js'
import { describe } from '../../../model/objects.js'
import { isSelected } from '../../../model/patterns.js'
import { isChange, succeeded, type Verdict } from '../../../model/report.js'
import type { IntentTo } from '../../../model/request.js'
import { short } from '../../../model/revisions.js'
import { renderSet } from '../../../target/change.js'
import { addressOf, applicationChange } from '../diff/application.js'
import type { Pins } from '../pins.js'
import { refuseLoss } from '../prune-guard.js'
import { declaredSourcesOf } from '../source.js'
import type { WatchedApp } from '../watched-app.js'

/** A dry run that starts no operation: the server renders the revision, and the objects are tried one by one. */
export async function dryRunByDiff(app: WatchedApp, intent: IntentTo<'sync'>, pins: Pins): Promise<Verdict> {
  const { task, now, label } = app
  const proposal = declaredSourcesOf(now).map((part, index) => {
    const { url, revision } = addressOf(part)
    return { url, from: [revision], to: pins[index] ?? revision }
  })
  const nothing = (): Promise<undefined> => Promise.resolve(undefined)
  const change = await applicationChange({
    task,
    proposal,
    live: now,
    proposed: now,
    isTarget: true,
    isFound: false,
    prunes: intent.prune,
    readLive: nothing,
    readProposed: nothing,
    render: (source, cluster) => renderSet(task.renderer, source, cluster),
  })
  const all = change.isTouched ? await compare(change) : []
  const resources = all.filter((row) => isSelected(task.goal.resources, row))
  task.publish({ resources, changed: resources.some(isChange) })
  const about = `${label}: the dry run at ${short(change.revision)}`
  const refused = resources.find(({ action }) => action === 'failed')
  if (refused)
    return {
      result: 'failed',
      proved: 'nothing',
      message: `${about} failed for ${describe(refused)}: ${refused.message}`,
    }
  const unseen = resources.filter(({ action }) => action === 'unknown')
  // As in a sync, an object that may be deleted counts as one that is.
  const going = [
    ...resources.filter(({ action }) => action === 'pruned'),
    ...unseen.filter((it) => it.losesData),
  ]
  await refuseLoss(app, intent, intent.prune ? going : [])
  const apart = unseen.length > 0 ? `, apart from ${unseen.length} that could not be compared` : ''
  return succeeded(
    `${about} passed, and would change ${count(resources.filter(isChange).length, 'resource')}${apart}.`,
  )
}
