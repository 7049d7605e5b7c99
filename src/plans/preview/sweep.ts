import { filterAsync } from 'es-toolkit/array'
import { messageOf, Refusal } from '../../base/errors.js'
import { inline } from '../../base/escape.js'
import { duration } from '../../base/text.js'
import type { GitHub } from '../../forge/client.js'
import { writeComment } from '../../forge/comment.js'
import { pullRequestIfAny } from '../../forge/pull-request.js'
import { RELEASE } from '../../model/kinds.js'
import { annotationOf, type KubeObject } from '../../model/objects.js'
import { succeeded, type Verdict } from '../../model/report.js'
import { goalFor, type IntentTo, type Request } from '../../model/request.js'
import { attempt } from '../../report/github-reporter.js'
import type { Plan } from '../../run/dispatch.js'
import type { Task } from '../../target/task.js'
import { ANNOTATIONS, LABELS } from './identity.js'
import { ownership } from './ownership.js'
import { tearDown } from './teardown.js'

const pullRequestOf = (namespace: KubeObject): number =>
  Number(namespace.metadata.labels?.[LABELS.pullRequest])

/** A target for each of this repository's previews. */
export function planSweep(request: Request, intent: IntentTo<'sweep'>, github: GitHub): Plan {
  const find: Plan['find'] = async ({ cluster, warn }) => {
    const labelSelector = [
      LABELS.repository,
      intent.release ? `${LABELS.release}=${intent.release}` : LABELS.release,
    ].join()
    const all = await cluster.list({ group: '', kind: 'Namespace', namespace: '', labelSelector })
    const namespaces = await filterAsync(all, ownership(github, {}, warn))

    // Every answer comes before any deletion, so that an outage cannot pass for "closed".
    const states = new Map<number, string | undefined>()
    for (const number of new Set(namespaces.map(pullRequestOf))) {
      const pullRequest = await pullRequestIfAny(github, number).catch((error: unknown) => {
        throw new Refusal(
          `Nothing was removed, since GitHub could not be asked about pull request ${number}: ${messageOf(error)}.`,
        )
      })
      states.set(number, pullRequest?.state)
    }
    return namespaces.map((namespace) => ({
      ref: {
        ...RELEASE,
        namespace: namespace.metadata.name,
        name: namespace.metadata.labels?.[LABELS.release] ?? '',
      },
      goal: goalFor(RELEASE, request),
      work: { start: (task) => sweep(task, intent, github, namespace, states.get(pullRequestOf(namespace))) },
    }))
  }
  return { find }
}

async function sweep(
  task: Task,
  intent: IntentTo<'sweep'>,
  github: GitHub,
  namespace: KubeObject,
  state: string | undefined,
): Promise<Verdict> {
  const about = `The preview in ${namespace.metadata.name}`
  const keep = namespace.metadata.labels?.[LABELS.keep]
  if (keep !== undefined && keep !== 'false')
    return succeeded(`${about} stays: it has the label ${LABELS.keep}.`)
  const why = reasonToRemove(intent, namespace, state, task.clock.now())
  if (!why) {
    const stays = `${about} stays: pull request ${pullRequestOf(namespace)} ${state ? 'is open' : 'does not exist'}.`
    if (!state) task.warn(`${stays} Only "ttl" will remove it.`)
    return succeeded(stays)
  }
  if (intent.dryRun) {
    task.publish({ changed: true })
    return succeeded(`${about} would be removed: ${why}.`)
  }

  const verdict = await tearDown(task, github, namespace)
  if (verdict.result !== 'succeeded') return verdict
  const message = `${about} was removed: ${why}.`
  const key = annotationOf(namespace, ANNOTATIONS.comment)
  if (key && state)
    await attempt('The comment was not updated', task.warn, () =>
      writeComment(github, pullRequestOf(namespace), key, inline(message), false),
    )
  return succeeded(message)
}

function reasonToRemove(
  { ttl }: IntentTo<'sweep'>,
  namespace: KubeObject,
  state: string | undefined,
  now: number,
): string | undefined {
  if (state === 'closed') return `pull request ${pullRequestOf(namespace)} is closed`
  const deployedAt = Date.parse(
    annotationOf(namespace, ANNOTATIONS.deployedAt) ?? namespace.metadata.creationTimestamp ?? '',
  )
  return ttl !== undefined && now - deployedAt > ttl
    ? `it was last deployed more than ${duration(ttl)} ago`
    : undefined
}
