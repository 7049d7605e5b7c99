import { partition, uniqBy } from 'es-toolkit/array'
import { messageOf } from '../../base/errors.js'
import { FINISHED, lifetime } from '../../base/lifetime.js'
import { count, joinNames } from '../../base/text.js'
import { hasStatus } from '../../clients/http/api-error.js'
import { isAbsent } from '../../clients/kube/absent.js'
import { asMisnamed } from '../../clients/kube/missing.js'
import type { GitHub } from '../../forge/client.js'
import type { Finding, Remedy } from '../../model/checkup.js'
import { ownPartOf } from '../../model/goal.js'
import { findsTargets, namesTargets } from '../../model/inputs.js'
import { familyOf, RELEASE } from '../../model/kinds.js'
import { describe, type Ref } from '../../model/objects.js'
import { succeeded, type Report } from '../../model/report.js'
import type { IntentTo, Request } from '../../model/request.js'
import { dispatch } from '../../run/dispatch.js'
import type { Services } from '../../run/run.js'
import type { Task, Reach } from '../../target/task.js'
import { SELECTING } from '../../target/uses.js'
import type { SourceForge } from '../write-back/sender.js'
import { sharesOf } from '../selection/places.js'
import { findHere, scopeOf } from '../selection/resolve.js'
import { Checkup } from './checkup.js'
import { examinePrograms } from './programs.js'
import { examineRepository } from './repositories.js'
import { examineServer } from './server.js'
import { examinePreviews, examineTarget } from './targets.js'
import { examineToken } from './token.js'
import { examineCluster } from './versions.js'
import { examineWriteBack } from './write-back.js'

const SET_UP: Ref = { group: 'gitops-sync', kind: 'The', namespace: '', name: 'check' }

/** Checks what a step with these inputs would need, and writes nothing. It proves nothing about a deploy. */
export async function doctor(
  request: Request,
  intent: IntentTo<'doctor'>,
  services: Services & SourceForge,
  github: GitHub,
  env: NodeJS.ProcessEnv,
): Promise<Report> {
  const life = lifetime()
  const checkup = new Checkup(life.signal)
  let remedies: Remedy[] = []
  const examine = async (task: Task): Promise<void> => {
    task.publish({ awaiting: ['answers'] })
    for (const { task: there, selection } of sharesOf(task, request.selection)) {
      const known = checkup.findings.length
      if (await examineConnection(checkup, there))
        await examineTargets(checkup, there, { ...request, selection, intent: intent.step }, services)
      const { place } = there.target
      for (const it of place ? checkup.findings.slice(known) : []) it.what += ` in ${place}`
    }
    await examineToken(checkup, github, intent)
    const [rights, programs, ...repositories] = await Promise.all([
      checkup.rights(),
      examinePrograms(checkup.programs, env, task.signal),
      ...[...checkup.repositories].map((url) => examineRepository(task, url)),
    ])
    checkup.findings.push(...rights.findings, ...repositories, ...programs)
    remedies = rights.remedies
  }
  // As the one target of a run, it has that run's deadline and cancellation.
  const work = { start: (task: Task) => examine(task).then(() => succeeded('')) }
  const goal = { ...ownPartOf(request.goal), level: 'none' } as const
  const plan = { find: () => Promise.resolve([{ ref: SET_UP, goal, work }]) }
  const { report } = await dispatch({ ...request, goal }, { ...services, log: () => {} }, plan)
  life.abort(FINISHED)
  const findings = uniqBy(checkup.findings, (it) => JSON.stringify(it))
  return {
    ...report,
    ...(report.result === 'succeeded' && verdictOn(findings)),
    targets: [],
    checkup: { findings, remedies },
  }
}

async function examineConnection(checkup: Checkup, task: Reach): Promise<boolean> {
  const { cluster, argoServer, signal } = task
  const failed =
    (what: string) =>
    (error: unknown): Finding => {
      signal.throwIfAborted()
      return { what, is: 'failed', detail: messageOf(error) }
    }
  const findings = await Promise.all([
    isAbsent(cluster) ? [] : examineCluster(cluster, !argoServer).catch(failed('Kubernetes')),
    argoServer ? examineServer(argoServer, signal).catch(failed("Argo CD's server")) : [],
  ])
  checkup.findings.push(...findings.flat())
  return findings.flat().every(({ is }) => is !== 'failed')
}

async function examineTargets(
  checkup: Checkup,
  task: Task,
  request: Request,
  services: Services & SourceForge,
): Promise<void> {
  const { cluster, argoServer } = task
  const { selection, intent } = request
  const failed = (what: string, error: unknown): Finding => {
    task.signal.throwIfAborted()
    return {
      what,
      is: 'failed',
      detail:
        hasStatus(error, 403) && / cannot \w+ resource/.test(error.message)
          ? 'may not be read. Grant that, then check again for what lies behind it'
          : messageOf(error),
    }
  }
  const examine = async (ref: Ref): Promise<Finding> => {
    const what = intent.is === 'preview' ? 'Previews' : describe(ref)
    try {
      const detail = await (intent.is === 'preview'
        ? examinePreviews(checkup, task, intent, services.sourceGitHub.context)
        : examineTarget(checkup, task.beside(ref), intent))
      return { what, is: 'ok', detail }
    } catch (error) {
      return failed(what, await asMisnamed(cluster, ref, error))
    }
  }

  if (!namesTargets(selection) && !selection.isRelease)
    return checkup.note('Targets', 'skipped', 'none is named, so no permission is checked')
  try {
    if (findsTargets(selection) && !(argoServer && familyOf(selection.kind) === 'argo'))
      await checkup.inCluster(cluster, [SELECTING], ['list'], await scopeOf(task, selection))
    const refs =
      intent.is === 'preview'
        ? [{ ...RELEASE, namespace: '', name: 'preview' }]
        : await findHere(task, selection)
    const [well, unwell] = partition(await Promise.all(refs.map(examine)), ({ is }) => is === 'ok')
    checkup.findings.push(...unwell)
    if (intent.is === 'commit' && unwell.length === 0) {
      const written = examineWriteBack(checkup, task, refs, request, intent, services)
      await written.catch((error: unknown) => checkup.findings.push(failed('The commit', error)))
    }
    if (well.length === 1) checkup.findings.push(...well)
    else if (well.length > 1)
      checkup.note(
        count(well.length, 'target'),
        'ok',
        `exist: ${joinNames(
          well.map(({ what }) => what),
          3,
        )}`,
      )
  } catch (error) {
    checkup.findings.push(failed('Targets', error))
  }
}

function verdictOn(findings: Finding[]): Pick<Report, 'result' | 'message'> {
  const [first, ...others] = findings.filter(({ is }) => is === 'failed')
  if (first) {
    const more = others.length > 0 ? ` ${count(others.length, 'other check')} failed too.` : ''
    const text = first.detail.includes(first.what) ? first.detail : `${first.what}: ${first.detail}`
    return { result: 'failed', message: `${text.replace(/[^.?]$/, '$&.')}${more}` }
  }
  const limited = findings.filter(({ is }) => is === 'limited').map(({ what }) => what)
  const limits = limited.length > 0 ? ` Limited: ${joinNames(limited, 5, '; ')}.` : ''
  return { result: 'succeeded', message: `Nothing that was checked stands in the way of a deploy.${limits}` }
}
