import type { Survey } from '../../health/survey.js'
import { describe } from '../../model/objects.js'
import type { ResourceReport, Verdict } from '../../model/report.js'
import { pending, proved, refuted, unprovable, type Gate } from '../../verdict/check.js'
import { nonePaused, resourcesHealthy } from '../../verdict/resources.js'
import type { Planned } from './dry-run.js'

export interface WaveSeen {
  step: readonly Planned[]
  isLast: boolean
  survey: Survey
  /** Of the children that have ended. */
  verdicts: readonly Verdict[]
  children: number
}

export const APPLIED = proved('every object is applied', { proves: ['applied'] })

export function endsApply([first]: readonly Planned[], isLast: boolean): boolean {
  return isLast && (first?.phase === 'Sync' || first?.phase === 'PostSync')
}

const allApplied: Gate<WaveSeen> = ({ step, isLast }) => (endsApply(step, isLast) ? [APPLIED] : [])

const waveHealthy: Gate<WaveSeen> = (seen) =>
  resourcesHealthy(seen).map((check) => {
    const item = check.is === 'failing' && seen.step.find(({ ref }) => describe(ref) === check.about)
    if (!item) return check
    if (item.isHook) return { ...check, about: `${item.phase} hook ${check.about}` }
    if (item.ref.kind !== 'Job' || item.action !== 'unchanged') return check
    return {
      ...check,
      why: `${check.why}. It is unchanged, so it did not run again: delete it, or make it a hook.`,
    }
  })

const childrenDeployed: Gate<WaveSeen> = ({ verdicts, children }) => {
  const what = 'what its objects deploy in turn is live'
  const red = verdicts.find(({ result }) => result !== 'succeeded')
  if (red)
    return [
      refuted(what, red.message, {
        result: red.result === 'failed' || red.result === 'blocked' ? red.result : 'unknown',
      }),
    ]
  if (verdicts.length < children) return [pending(what, 'what its objects deploy in turn')]
  return children > 0 ? [proved(what)] : []
}

const nextMayFollow: Gate<WaveSeen> = ({ survey, isLast }) =>
  isLast ? [] : nonePaused(survey, 'a later wave or a PostSync hook waits for its promotion')

export const WAVE_GATES = [allApplied, waveHealthy, nextMayFollow, childrenDeployed]

export const resourcesReadable: Gate<{ survey: Survey }> = ({ survey: { unreadableKinds } }) =>
  unreadableKinds
    ? [
        unprovable(
          'its resources can be read',
          'it is applied.',
          `Permission to read ${unreadableKinds} would prove its health.`,
        ),
      ]
    : [proved('its resources can be read', { proves: ['healthy'], isUnlisted: true })]

/** What the record says of the last run, and whether its objects are still there. */
export const releaseDeployed: Gate<{ phase: string; resources: ResourceReport[] }> = ({
  phase,
  resources,
}) => {
  const { what } = APPLIED
  if (phase === 'applying' || phase === 'deleting')
    return [refuted(what, `a run is ${phase} it, or was interrupted.`, { result: 'unknown' })]
  if (phase === 'failed') return [refuted(what, 'an apply failed, and no whole one has succeeded since.')]
  if (phase !== 'deployed') return [refuted(what, 'it was deleted.')]
  const absent = resources.find(({ health }) => health === 'missing')
  return [absent ? refuted(what, `${describe(absent)} does not exist.`) : APPLIED]
}
