import { isDeepStrictEqual } from 'node:util'
import { attempt } from 'es-toolkit/util'
import { omitBy } from 'es-toolkit/object'
import { parse } from 'yaml'
import type { Rules } from '../../../diff/sides.js'
import { hasSyncOption } from '../../../model/marks/argo.js'
import { ARGO_HOOK, hookPhasesOf, isHook } from '../../../model/marks/hooks.js'
import { annotationOf, refOf, type Kind, type KubeObject } from '../../../model/objects.js'
import { withoutFields } from '../../../model/paths.js'
import { isAutomated, type Application } from '../application.js'
import { fateUnder } from '../fate.js'
import { ignoredIn, rulesAbout, type IgnoredDifference } from '../ignored-differences.js'
import type { ArgoSettings } from '../settings.js'
import { handlingBy, MANAGER, wayOf, whyRemovalIsUnsure } from './writing.js'

export interface Circumstances {
  isDeleted: boolean
  /** The user means to sync it with `prune`. */
  prunes: boolean
  settings: ArgoSettings
}

export function applicationRules(app: Application, { isDeleted, prunes, settings }: Circumstances): Rules {
  const { syncPolicy, ignoreDifferences = [] } = app.spec
  const ignored = [...settings.ignoreDifferences.map(ignoredFrom), ...ignoreDifferences]
  const options = syncPolicy?.syncOptions ?? []
  const whyKept: Rules['whyKept'] = (object) => {
    if (!isDeleted && !prunes && !(isAutomated(app) && syncPolicy?.automated?.prune))
      return { why: isAutomated(app) ? 'auto-sync does not prune' : 'only a sync with "prune" removes it' }
    const fate = fateUnder(app, refOf(object), isDeleted ? 'delete' : 'prune', object)
    return fate.is === 'stays' ? fate : undefined
  }
  const declaresIgnored = (object: KubeObject, live: KubeObject | undefined): boolean =>
    !isDeepStrictEqual(withoutFields(object, ignoredIn(ignored, object, live)), object)
  const handlingOf: Rules['handlingOf'] = async (
    object,
    { previous, differs, targetDiffers, live: read },
  ) => {
    if (!(options.includes('ApplyOutOfSyncOnly=true') ? differs : targetDiffers)) return {}
    const heedsManagers = rulesAbout(refOf(object), ignored).some((it) => it.managedFieldsManagers?.length)
    const live = differs || heedsManagers ? await read() : undefined
    const way = wayOf(options, object, live)
    return {
      ...handlingBy(way, object),
      whyUnsure: whyRemovalIsUnsure(way, [previous, object], live, ignoredIn(ignored, object, live)),
      writesIgnored: !options.includes('RespectIgnoreDifferences=true') && declaresIgnored(object, live),
    }
  }
  return {
    manager: MANAGER,
    hookOf: (object) => (isExcluded(app, object) ? '' : syncPhasesOf(object)),
    whyKept,
    whyUntouched: () => undefined,
    replaces: (object, live) => wayOf(options, object, live).isForced,
    handlingOf,
    validates: (object) => !hasSyncOption(object, 'Validate=false') && !options.includes('Validate=false'),
    ignoredIn: (object, live) => ignoredIn(ignored, object, live),
  }
}

function isExcluded({ status }: Application, object: KubeObject): boolean {
  const { group, kind, name } = refOf(object)
  const warnings = (status?.conditions ?? []).filter(({ type }) => type === 'ExcludedResourceWarning')
  return warnings.some(({ message }) => message.includes(`${group}/${kind} ${name} `))
}

/** Undefined for what is no hook. */
function syncPhasesOf(object: KubeObject): string | undefined {
  if (!isHook(object)) return undefined
  // Helm's delete hooks are no part of a sync, and Argo CD's own are shown as it lists them.
  const isHelms = !annotationOf(object, ARGO_HOOK)
  return hookPhasesOf(object)
    .filter((phase) => !isHelms || !phase.endsWith('Delete'))
    .join(', ')
}

function ignoredFrom([{ group, kind }, text]: [Kind, string]): IgnoredDifference {
  const [, fields] = attempt(() => parse(text) as Record<string, unknown> | null)
  return { ...omitBy(fields ?? {}, (list) => !Array.isArray(list)), group, kind }
}
