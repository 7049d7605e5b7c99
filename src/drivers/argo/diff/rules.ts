import { pathOfJq, pathOfPointer, pathsOfManaged, type FieldPath } from '../../../diff/field-paths.js'
import type { Rules } from '../../../diff/sides.js'
import { listIn, refOf, type KubeObject } from '../../../model/objects.js'
import { isAutomated, rulesAbout, type Application, type IgnoredDifference } from '../application.js'

export interface Circumstances {
  isDeleted: boolean
  /** The user means to sync it with `prune`. */
  prunes: boolean
  /** From Argo CD's own settings. */
  ignoredEverywhere: readonly IgnoredDifference[]
}

const HELM_PHASES = {
  'pre-install': 'PreSync',
  'pre-upgrade': 'PreSync',
  'post-install': 'PostSync',
  'post-upgrade': 'PostSync',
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
    hookOf: (object) => (isExcluded(app, object) ? '' : phasesOf(object)?.join(', ')),
    whyKept: isDeleted ? whyKeptOnDelete : whyKeptOnSync,
    whyUntouched: () => undefined,
    replaces: (object) => Boolean(optionOf(object, 'Force=true')),
    validates: (object) => !optionOf(object, 'Validate=false'),
    ignoredIn: (object, live) => ignoredIn([...ignoredEverywhere, ...ignoreDifferences], object, live),
  }
}

export function ignoredIn(
  rules: readonly IgnoredDifference[],
  object: KubeObject,
  live: KubeObject | undefined,
): FieldPath[] {
  return rulesAbout(refOf(object), rules).flatMap(
    ({ jsonPointers = [], jqPathExpressions = [], managedFieldsManagers = [] }) => [
      ...jsonPointers.map(pathOfPointer),
      ...jqPathExpressions.map(pathOfJq).filter((path) => path !== undefined),
      ...(live?.metadata.managedFields ?? [])
        .filter(({ manager = '' }) => managedFieldsManagers.includes(manager))
        .flatMap(({ fieldsV1 }) => pathsOfManaged(fieldsV1)),
    ],
  )
}

/** Undefined for what is no hook. Argo CD's annotation outranks Helm's. */
function phasesOf(object: KubeObject): string[] | undefined {
  const own = listIn(object, 'argocd.argoproj.io/hook')
  const helms = listIn(object, 'helm.sh/hook').filter((it) => it !== 'crd-install')
  if (own.length > 0) return own.filter((it) => it !== 'Skip')
  if (helms.length === 0) return undefined
  return [
    ...new Set(Object.entries(HELM_PHASES).flatMap(([name, phase]) => (helms.includes(name) ? phase : []))),
  ]
}

function isExcluded({ status }: Application, object: KubeObject): boolean {
  const { group, kind, name } = refOf(object)
  const warnings = (status?.conditions ?? []).filter(({ type }) => type === 'ExcludedResourceWarning')
  return warnings.some(({ message }) => message.includes(`${group}/${kind} ${name} `))
}
