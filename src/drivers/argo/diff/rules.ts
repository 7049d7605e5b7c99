import { attempt } from 'es-toolkit/util'
import { omitBy } from 'es-toolkit/object'
import { parse } from 'yaml'
import type { Rules } from '../../../diff/sides.js'
import { hasSyncOption } from '../../../model/marks/argo.js'
import { ARGO_HOOK, hookPhasesOf, isHook } from '../../../model/marks/hooks.js'
import { annotationOf, refOf, type Kind, type KubeObject } from '../../../model/objects.js'
import { isAutomated, type Application } from '../application.js'
import { fateUnder } from '../fate.js'
import { ignoredIn, type IgnoredDifference } from '../ignored-differences.js'
import type { ArgoSettings } from '../settings.js'

export interface Circumstances {
  isDeleted: boolean
  /** The user means to sync it with `prune`. */
  prunes: boolean
  settings: ArgoSettings
}

export function applicationRules(app: Application, { isDeleted, prunes, settings }: Circumstances): Rules {
  const { syncPolicy, ignoreDifferences = [] } = app.spec
  const ignored = [...settings.ignoreDifferences.map(ignoredFrom), ...ignoreDifferences]
  const hasOption = (object: KubeObject, option: string): boolean =>
    hasSyncOption(object, option) || Boolean(syncPolicy?.syncOptions?.includes(option))
  const whyKept = (object: KubeObject): string | undefined => {
    if (!isDeleted && !prunes && !(isAutomated(app) && syncPolicy?.automated?.prune))
      return isAutomated(app) ? 'auto-sync does not prune' : 'only a sync with "prune" removes it'
    const fate = fateUnder(app, refOf(object), isDeleted ? 'delete' : 'prune', object)
    return fate.is === 'stays' ? fate.why : undefined
  }
  return {
    manager: 'argocd-controller',
    hookOf: (object) => (isExcluded(app, object) ? '' : syncPhasesOf(object)),
    whyKept,
    whyUntouched: () => undefined,
    replaces: (object) => hasOption(object, 'Force=true'),
    validates: (object) => !hasOption(object, 'Validate=false'),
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
