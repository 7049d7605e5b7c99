import type { Rules } from '../../../diff/sides.js'
import { helmKeepMark } from '../../../model/marks/helm.js'
import { annotationOf, type KubeObject } from '../../../model/objects.js'

interface Policy {
  prune?: boolean
  force?: boolean
  suspend?: boolean
  deletionPolicy?: string
  upgrade?: { disableHooks?: boolean }
}

/** https://fluxcd.io/flux/components/kustomize/kustomizations/#controlling-the-apply-behavior-of-resources */
export function kustomizationRules(target: KubeObject, isDeleted: boolean): Rules {
  const { prune, force, suspend, deletionPolicy = 'MirrorPrune' } = target.spec as Policy
  const marked = (object: KubeObject, ...marks: string[]): string | undefined => {
    const mark = marks.find((it) => {
      const [name = '', value] = `kustomize.toolkit.fluxcd.io/${it}`.toLowerCase().split(': ')
      return [annotationOf(object, name), object.metadata.labels?.[name]].some(
        (own) => own?.toLowerCase() === value,
      )
    })
    return mark && `it is marked ${mark}`
  }
  const followsPrune = !isDeleted || deletionPolicy === 'MirrorPrune'
  const whyAllStay =
    (followsPrune && !prune && 'the Kustomization has prune: false') ||
    (isDeleted && deletionPolicy === 'Orphan' && 'the Kustomization has deletionPolicy: Orphan') ||
    (isDeleted && suspend && 'the Kustomization is suspended')
  return {
    manager: 'kustomize-controller',
    hookOf: () => undefined,
    whyKept: (object) =>
      whyAllStay || marked(object, 'prune: disabled', 'reconcile: disabled', 'ssa: Ignore'),
    whyUntouched: (object) => marked(object, 'reconcile: disabled', 'ssa: Ignore', 'ssa: IfNotPresent'),
    replaces: (object) => Boolean(force || marked(object, 'force: enabled')),
    validates: () => true,
    ignoredIn: () => [],
  }
}

export function helmReleaseRules(target: KubeObject, isDeleted: boolean): Rules {
  const { suspend, upgrade } = target.spec as Policy
  return {
    manager: 'helm-controller',
    hookOf: (object) => {
      const phases = annotationOf(object, 'helm.sh/hook')?.match(/(pre|post)-(install|upgrade)/g) ?? []
      return annotationOf(object, 'helm.sh/hook') && (upgrade?.disableHooks ? '' : phases.join(', '))
    },
    whyKept: (object) =>
      isDeleted && suspend
        ? 'the HelmRelease is suspended'
        : helmKeepMark(object) && `it is marked ${helmKeepMark(object)}`,
    whyUntouched: () => undefined,
    replaces: () => false,
    validates: () => true,
    ignoredIn: () => [],
  }
}
