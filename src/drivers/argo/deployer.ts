import { namesItem, spell, valueAt, type Path } from '../../model/fields.js'
import { refOf, type KubeObject } from '../../model/objects.js'
import type { Deployer } from '../../verdict/alterations.js'
import { rulesAbout, type Application, type IgnoredDifference } from './application.js'

export function deployerOf(app: () => Application): Deployer {
  return {
    names: /^argocd(-application)?-controller$/,
    isController: true,
    ignores: (object, path, by) =>
      rulesAbout(refOf(object), app().spec.ignoreDifferences).some((rule) => covers(rule, object, path, by)),
  }
}

function covers(rule: IgnoredDifference, object: KubeObject, path: Path, by: string | undefined): boolean {
  const pointer = `${pointerTo(object, path)}/`
  return [
    rule.jsonPointers?.some((it) => pointer.startsWith(`${it}/`)),
    rule.jqPathExpressions?.some((it) => mayPick(it, path)),
    by && rule.managedFieldsManagers?.includes(by),
  ].some(Boolean)
}

function pointerTo(object: KubeObject, path: Path): string {
  const parts = path.map((field, depth) => {
    const parent = valueAt(object, path.slice(0, depth))
    return Array.isArray(parent)
      ? parent.findIndex((item) => namesItem(field, item))
      : field.slice(2).replaceAll('~', '~0').replaceAll('/', '~1')
  })
  return `/${parts.join('/')}`
}

/** Of jq, only fields and a selection by name are read. Any other way to pick list items counts as all of them. */
function mayPick(expression: string, path: Path): boolean {
  const fields = expression
    .replace(/\.?\["([^"]*)"\]/g, '.$1')
    .replace(/select\(.*?\)|\[[^\]]*\]|["?|\s]/g, '')
  const names = [...expression.matchAll(/select\(\s*\.name\s*==\s*"([^"]*)"\s*\)/g)].map(([, name]) => name)
  return (
    `.${spell(path.filter((it) => it.startsWith('f:')))}.`.startsWith(`${fields}.`) &&
    names.every((name) => path.some((field) => namesItem(field, { name })))
  )
}
