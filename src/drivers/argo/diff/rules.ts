import type { Rules } from '../../../diff/sides.js'
import { ARGO_HOOK, hookPhasesOf, isHook } from '../../../model/marks/hooks.js'
import { annotationOf, listIn, refOf, type KubeObject } from '../../../model/objects.js'
import { isAutomated, type Application } from '../application.js'
import { ignoredIn, type IgnoredDifference } from '../ignored-differences.js'

export interface Circumstances {
  isDeleted: boolean
  /** The user means to sync it with `prune`. */
  prunes: boolean
  /** From Argo CD's own settings. */
  ignoredEverywhere: readonly IgnoredDifference[]
}

export function applicationRules(
  app: Application,
  { isDeleted, prunes, ignoredEverywhere }: Circumstances,
): Rules {
  const { syncPolicy, ignoreDifferences = [] } = app.spec
  const optionOf = (object: KubeObject, ...wanted: string[]): string | undefined =>
    [...listIn(object, 'argocd.argoproj.io/sync-options'), ...(syncPolicy?.syncOptions ?? [])].find((it) =>
      wanted.includes(it),
    )
  const marked = (option: string | undefined): string | undefined => option && `it is marked ${option}`

  const whyKeptOnSync = (object: KubeObject): string | undefined => {
    if (!prunes && !(isAutomated(app) && syncPolicy?.automated?.prune))
      return isAutomated(app) ? 'auto-sync does not prune' : 'only a sync with "prune" removes it'
    return marked(optionOf(object, 'Prune=false'))
  }
  const whyKeptOnDelete = (object: KubeObject): string | undefined => {
    if (!app.metadata.finalizers?.some((it) => it.startsWith('resources-finalizer.argocd.argoproj.io')))
      return 'the Application has no resources-finalizer'
    if (object.kind === 'CustomResourceDefinition') return 'Argo CD keeps CRDs'
    const isKept = listIn(object, 'helm.sh/resource-policy').includes('keep')
    return marked(isKept ? 'helm.sh/resource-policy: keep' : optionOf(object, 'Delete=false'))
  }
  return {
    manager: 'argocd-controller',
    hookOf: (object) => (isExcluded(app, object) ? '' : syncPhasesOf(object)),
    whyKept: isDeleted ? whyKeptOnDelete : whyKeptOnSync,
    whyUntouched: () => undefined,
    replaces: (object) => Boolean(optionOf(object, 'Force=true')),
    validates: (object) => !optionOf(object, 'Validate=false'),
    ignoredIn: (object, live) => ignoredIn([...ignoredEverywhere, ...ignoreDifferences], object, live),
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
