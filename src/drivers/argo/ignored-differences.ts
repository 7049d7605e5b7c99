import { compact } from 'es-toolkit/array'
import { pathsOwnedBy } from '../../model/fields.js'
import { APPLICATION } from '../../model/kinds.js'
import { refOf, type KubeObject, type Ref } from '../../model/objects.js'
import { contains, pathOfJq, pathOfPointer, type Path } from '../../model/paths.js'

/** An entry of an Application's `ignoreDifferences`, or of a set's `ignoreApplicationDifferences`. */
export interface IgnoredDifference {
  group?: string
  kind?: string
  name?: string
  namespace?: string
  jsonPointers?: string[]
  jqPathExpressions?: string[]
  managedFieldsManagers?: string[]
}

export function rulesAbout(ref: Ref, rules: readonly IgnoredDifference[] = []): IgnoredDifference[] {
  return rules.filter(
    ({ group = '', kind = '', name, namespace }) =>
      ['*', ref.group].includes(group) &&
      ['*', ref.kind].includes(kind) &&
      (name || ref.name) === ref.name &&
      (namespace || ref.namespace) === ref.namespace,
  )
}

/** A set's rules name no kind, as all are about its Applications. */
export function rulesOfSet(rules: readonly IgnoredDifference[] = []): IgnoredDifference[] {
  return rules.map((rule) => ({ ...rule, ...APPLICATION }))
}

/** The fields of the object that these rules certainly cover. */
export function ignoredIn(
  rules: readonly IgnoredDifference[] | undefined,
  object: KubeObject,
  live: KubeObject | undefined,
): Path[] {
  return rulesAbout(refOf(object), rules).flatMap((rule) => [
    ...pathsIn(rule).flatMap(({ path, isExact }) => (isExact ? [path] : [])),
    ...(live?.metadata.managedFields ?? [])
      .filter(({ manager = '' }) => rule.managedFieldsManagers?.includes(manager))
      .flatMap(pathsOwnedBy),
  ])
}

/** Whether these rules may cover a field, which the field manager `by` has written. */
export function mayIgnore(
  rules: readonly IgnoredDifference[] | undefined,
  object: KubeObject,
  path: Path,
  by = '',
): boolean {
  return rulesAbout(refOf(object), rules).some(
    (rule) =>
      rule.managedFieldsManagers?.includes(by) || pathsIn(rule).some((it) => contains(it.path, path, object)),
  )
}

function pathsIn(rule: IgnoredDifference): { path: Path; isExact: boolean }[] {
  return [
    ...(rule.jsonPointers ?? []).map((pointer) => ({ path: pathOfPointer(pointer), isExact: true })),
    ...compact((rule.jqPathExpressions ?? []).map(pathOfJq)),
  ]
}
