import { existsSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { KubeObject } from '../../model/objects.js'
import type { ApplicationSource, Capabilities } from '../../model/source.js'
import { BrokenSource } from '../errors.js'
import { download, switches } from '../helm.js'
import { confine, kustomizationIn } from '../kustomization-paths.js'
import { objectsIn } from '../output.js'
import type { Programs } from '../programs.js'
import type { OpenPart } from './part.js'

export async function renderKustomize(
  programs: Programs,
  app: ApplicationSource,
  part: OpenPart,
  capabilities: () => Promise<Capabilities | undefined>,
): Promise<KubeObject[]> {
  const { tree, folder, label, options } = part
  const { patches = [], components = [] } = options.kustomize ?? {}
  const file = kustomizationIn(folder)
  if (!file) throw new BrokenSource(`${label} has no kustomization.yaml.`)
  const inflates = confine(
    tree,
    folder,
    { components, patches },
    app.buildOptions?.includes('--enable-helm'),
    app.proposal,
  )

  const flags = [
    ...(app.buildOptions?.includes('LoadRestrictionsNone') ? ['--load-restrictor=LoadRestrictionsNone'] : []),
    ...(inflates ? helmFlags({ ...(await capabilities()), ...options.kustomize }) : []),
  ]
  const build = async (at: string): Promise<KubeObject[]> => {
    const [args, job] = [['build', at, ...flags], `build ${label}`]
    const text = await (inflates
      ? download(programs, args, job, 'kustomize')
      : programs.run('kustomize', args, job))
    return objectsIn(text, `${label} (kustomize output)`)
  }
  const edits = editsOf(part)
  // Kustomize puts the charts that it fetches beside the kustomization.
  if (edits.length === 0 && patches.length === 0 && !inflates) return build(folder)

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

function helmFlags({ kubeVersion, apiVersions = [] }: Partial<Capabilities>): string[] {
  return [
    '--enable-helm',
    ...(kubeVersion ? [`--helm-kube-version=${kubeVersion}`] : []),
    ...apiVersions.map((it) => `--helm-api-versions=${it}`),
  ]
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
