import { partition } from 'es-toolkit/array'
import { Refusal } from '../../../base/errors.js'
import { count } from '../../../base/text.js'
import { Survey } from '../../../health/survey.js'
import { ownPartOf, partsOfGoal, type Goal, type GoalPart } from '../../../model/goal.js'
import { describe, identityOf } from '../../../model/objects.js'
import { worstOf } from '../../../model/report.js'
import type { Intent, IntentTo } from '../../../model/request.js'
import type { Edge } from '../../../target/target.js'
import type { Task, Work } from '../../../target/task.js'
import { counts } from '../../../target/walk.js'
import { proved } from '../../../verdict/check.js'
import { exempt, unproved, type Outcome, type Wait } from '../../../verdict/prove.js'
import { hasStages, type ApplicationSet } from '../application-set.js'
import { deploying } from '../open.js'
import { refuseUnreachablePins, wantedPins } from '../pins.js'
import { errorOf, refreshSet } from '../shared-refreshes.js'
import { awaitSuppliers } from '../suppliers.js'
import { memberEdges } from '../target.js'
import { argoOf, watchObject } from '../watched-app.js'
import { wait } from './wait.js'

/** An ApplicationSet stands for its Applications. Each gets the set's goal, and `workOfMember`. */
export async function applicationSet(task: Task, intent: Intent, workOfMember: () => Work): Promise<Outcome> {
  const { target, goal } = task
  const feed = await watchObject<ApplicationSet>(task)
  if (!feed.current) throw await argoOf(task).missing(target)
  const deploy = intent.is === 'wait' || (intent.is === 'sync' && !intent.dryRun) ? intent : undefined
  if (deploy) await awaitSuppliers(task, feed, [])
  if (deploy?.is === 'sync') refuseForStages(feed.current, goal, deploy)

  // A generator that reads Git may owe an Application to the commit that was just pushed.
  if ((deploy ?? intent.is === 'refresh') && (await refreshSet(task, feed)) === 'forbidden')
    task.noteUnchecked(
      `Whether ${describe(target)} has yet to create more Applications: without ${argoOf(task).setPermission} it cannot be refreshed.`,
    )
  const error = errorOf(feed.current)
  if (error) throw new Refusal(error)

  const set = feed.last as ApplicationSet
  const members = countedMembers(task, await memberEdges(task, set))
  // Syncing every stage at once would defeat a RollingSync, which starts each when the one before is healthy.
  const isStaged = deploy !== undefined && hasStages(set)
  const following = members.flatMap(
    (edge) =>
      task.followChild(edge, {
        isStaged,
        commits: goal.commits,
        work: isStaged ? awaitTurn(deploy) : workOfMember(),
      }) ?? [],
  )
  task.noteDeployed(new Survey(new Map()))
  const verdicts = await Promise.all(following)
  const result = worstOf(verdicts.map((it) => it.result))
  const red = result !== 'succeeded' && verdicts.find((it) => it.result === result)
  if (red) return red
  const message = `${describe(target)}: its ${count(members.length, 'Application')} succeeded.`
  if (verdicts.every((it) => it.proved === 'nothing')) return exempt(message)
  // A member is green only if it has proved this very goal.
  const proves: GoalPart[] = ['applied', ...partsOfGoal(ownPartOf(goal))]
  return {
    ...unproved(message),
    stages: [() => [proved('each of its Applications is proved', { proves })]],
    // Each member dates its own deploy.
    appliedAt: () => 0,
  }
}

/** A RollingSync starts each sync itself, with the Application's own settings, and would drop the step's. */
export function refuseForStages(set: ApplicationSet | undefined, goal: Goal, intent: IntentTo<'sync'>): void {
  if (!hasStages(set) || intent.dryRun) return
  const { images, parameters, unset } = goal.overrides
  const given = {
    images: images.length,
    parameters: parameters.size,
    unset: unset.length,
    resources: goal.resources.length,
    prune: intent.prune,
    force: intent.force,
    reset: intent.reset,
    'skip-hooks': intent.skipHooks,
    'only-changed': intent.onlyChanged,
    'sync-options': intent.syncOptions.length,
    'on-conflict': intent.onConflict !== 'wait',
    'rollback-on-failure': intent.rollbackOnFailure,
  }
  const [name] = Object.entries(given).find(([, value]) => value) ?? []
  if (!name) return
  const instead = ['images', 'rollback-on-failure'].includes(name) ? 'Set "write-back", or target' : 'Target'
  throw new Refusal(
    `its RollingSync starts each sync itself, so "${name}" would have no effect. ${instead} its Applications by name.`,
  )
}

function awaitTurn(intent: IntentTo<'sync' | 'wait'>): Work {
  const isDue = intent.is === 'sync'
  const start = deploying((app) => {
    if (isDue) refuseUnreachablePins(app.now, wantedPins(app), 'its RollingSync')
    return wait(app, intent, isDue)
  })
  return { start }
}

function countedMembers(task: Wait, members: Edge[]): Edge[] {
  const [counted, ignored] = partition(members, (edge) => counts(task.goal, edge))
  if (counted.length === 0 && task.settings.ifNoTargets === 'fail') {
    const why =
      members.length === 0
        ? 'it generates no Application'
        : '"ignore-resources" leaves out all of its Applications'
    throw new Refusal(`${why}. If that is fine, set "if-no-targets: succeed".`)
  }
  const message = 'ignored by "ignore-resources"'
  task.publish({
    resources: ignored.map(({ address }) => ({ ...identityOf(address), action: 'skipped', message })),
  })
  return counted
}
