import { spell, type Path } from '../../model/fields.js'
import { kindOf, type KubeObject } from '../../model/objects.js'
import type { Deployer } from '../../verdict/alterations.js'
import type { Application, IgnoredDifference } from './application.js'

export function deployerOf(app: () => Application): Deployer {
  return {
    names: /^argocd(-application)?-controller$/,
    isController: true,
    ignores: (object, path, by) =>
      (app().spec.ignoreDifferences ?? []).some((rule) => isAbout(rule, object) && covers(rule, path, by)),
  }
}

function isAbout({ group = '', kind, name, namespace }: IgnoredDifference, object: KubeObject): boolean {
  const fits = (wanted: string | undefined, actual: string | undefined): boolean =>
    wanted === undefined || wanted === '*' || wanted === actual
  return (
    fits(group, kindOf(object).group) &&
    fits(kind, object.kind) &&
    fits(name, object.metadata.name) &&
    fits(namespace, object.metadata.namespace)
  )
}

/** Both notations pick list items in ways that a field's path does not show, so any item counts. */
function covers(rule: IgnoredDifference, path: Path, by: string | undefined): boolean {
  const pointers = (rule.jsonPointers ?? []).map((it) =>
    it
      .replace(/\/\d+(?=\/|$)/g, '')
      .replaceAll('/', '.')
      .replaceAll('~1', '/')
      .replaceAll('~0', '~'),
  )
  const expressions = (rule.jqPathExpressions ?? []).map((it) =>
    it.replace(/\.?\["([^"]*)"\]/g, '.$1').replace(/select\(.*?\)|\[[^\]]*\]|["?|\s]/g, ''),
  )
  const field = `.${spell(path.filter((it) => it.startsWith('f:')))}.`
  return (
    [...pointers, ...expressions].some((it) => field.startsWith(`${it}.`)) ||
    Boolean(by && rule.managedFieldsManagers?.includes(by))
  )
}
