import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { KubeObject } from '../../model/objects.js'
import type { ApplicationSource } from '../../model/source.js'
import { BrokenSource } from '../errors.js'
import { switches } from '../helm.js'
import { confine, kustomizationIn } from '../kustomization-paths.js'
import { objectsIn } from '../output.js'
import type { Programs } from '../programs.js'
import type { OpenPart } from './part.js'

export async function renderKustomize(
  programs: Programs,
  app: ApplicationSource,
  part: OpenPart,
): Promise<KubeObject[]> {
  const { tree, folder, label, options } = part
  const { patches = [], components = [] } = options.kustomize ?? {}
  const file = kustomizationIn(folder)
  if (!file) throw new BrokenSource(`${label} has no kustomization.yaml.`)
  confine(tree, folder, { components, patches })

  const flags = app.buildOptions?.includes('LoadRestrictionsNone')
    ? ['--load-restrictor=LoadRestrictionsNone']
    : []
  const build = async (at: string): Promise<KubeObject[]> =>
    objectsIn(
      await programs.run('kustomize', ['build', at, ...flags], `build ${label}`),
      `${label} (kustomize output)`,
    )
  const edits = editsOf(part)
  if (edits.length === 0 && patches.length === 0) return build(folder)

  return tree.borrow([file], async (copy) => {
    const twin = copy.folder(tree.nameOf(folder))
    const [own] = tree.documents(file) as [{ patches?: object[] } | undefined]
    if (patches.length > 0) {
      const patched = { ...own, patches: [...(own?.patches ?? []), ...patches] }
      writeFileSync(join(copy.root, tree.nameOf(file)), JSON.stringify(patched))
    }
    for (const edit of edits)
      await programs.run('kustomize', ['edit', ...edit], `apply the Application's settings to ${label}`, twin)
    return build(twin)
  })
}

/** The `kustomize edit` commands that Argo CD runs for these settings. */
function editsOf({ options, folder, fill }: OpenPart): string[][] {
  const it = options.kustomize ?? {}
  const pairs = (map: Record<string, string> = {}, fills = true): string[] =>
    Object.entries(map).map(([name, value]) => `${name}:${fills ? fill(value) : value}`)
  const labelFlags = switches({
    force: it.forceCommonLabels,
    'without-selector': it.labelWithoutSelector,
    'include-templates': it.labelIncludeTemplates,
  })
  const edits: [command: string[], values: (string | undefined)[]][] = [
    [['set', 'nameprefix'], [it.namePrefix]],
    [['set', 'namesuffix'], [it.nameSuffix]],
    [['set', 'image'], (it.images ?? []).map(fill)],
    [['set', 'replicas'], (it.replicas ?? []).map(({ name, count }) => `${name}=${count}`)],
    [['add', 'label', ...labelFlags], pairs(it.commonLabels)],
    [
      ['add', 'annotation', ...switches({ force: it.forceCommonAnnotations })],
      pairs(it.commonAnnotations, it.commonAnnotationsEnvsubst ?? false),
    ],
    [['set', 'namespace'], [it.namespace]],
    [
      ['add', 'component'],
      (it.components ?? []).filter((path) => !it.ignoreMissingComponents || existsSync(join(folder, path))),
    ],
  ]
  return edits.flatMap(([command, values]) => {
    const given = values.filter((value): value is string => Boolean(value))
    return given.length > 0 ? [[...command, '--', ...given]] : []
  })
}
