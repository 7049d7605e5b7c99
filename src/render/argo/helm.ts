import { join } from 'node:path'
import { globSync, isDynamicPattern } from 'tinyglobby'
import type { KubeObject } from '../../model/objects.js'
import { gitRevisionOf, type ApplicationSource, type Capabilities } from '../../model/source.js'
import { BrokenSource, Unrenderable } from '../errors.js'
import { renderChart, switches } from '../helm.js'
import { objectsIn } from '../output.js'
import { isFile, type Tree } from '../tree.js'
import type { RenderTools } from '../tools.js'
import type { OpenPart } from './part.js'

export async function renderHelm(
  tools: RenderTools,
  app: ApplicationSource,
  part: OpenPart,
  cluster: Capabilities | undefined,
): Promise<KubeObject[]> {
  const { tree, folder, label, fill } = part
  const helm = part.options.helm ?? {}
  const inline = helm.valuesObject ? JSON.stringify(helm.valuesObject) : helm.values
  const fileFlags = (helm.fileParameters ?? []).map(
    async ({ name, path }) => `--set-file=${assignment(name, (await locate(tools, app, part, path)).file)}`,
  )
  const text = await renderChart(tools.programs(), tree, tree.nameOf(folder), label, {
    name: helm.releaseName || app.name,
    namespace: helm.namespace || app.namespace,
    valueFiles: [
      ...(await valueFilesOf(tools, app, part)),
      ...(inline ? [tools.scratch.file('values.yaml', inline)] : []),
    ],
    flags: [
      ...(helm.parameters ?? []).map(
        ({ name, value = '', forceString }) =>
          `--set${forceString ? '-string' : ''}=${assignment(name, fill(value))}`,
      ),
      ...(await Promise.all(fileFlags)),
      ...switches({
        'include-crds': !helm.skipCrds,
        'skip-tests': helm.skipTests,
        'skip-schema-validation': helm.skipSchemaValidation,
      }),
    ],
    capabilities: {
      kubeVersion: helm.kubeVersion || cluster?.kubeVersion,
      apiVersions: helm.apiVersions ?? cluster?.apiVersions,
    },
  })
  return objectsIn(text, `${label} (helm output)`)
}

/** A comma is part of the value, except in a list in braces. */
function assignment(name: string, value: string): string {
  return `${name}=${/^\{.*\}$/s.test(value) ? value : value.replace(/(?<!\\),/g, '\\,')}`
}

/** `withAbsent` adds those that are named, and may be missing. */
export async function valueFilesOf(
  tools: RenderTools,
  app: ApplicationSource,
  part: OpenPart,
  withAbsent = false,
): Promise<string[]> {
  const { valueFiles = [], ignoreMissingValueFiles } = part.options.helm ?? {}
  const entries = await Promise.all(valueFiles.map((path) => locate(tools, app, part, path)))
  const files = entries.flatMap(({ tree, file }) => {
    const pattern = tree.nameOf(file)
    const found = isDynamicPattern(pattern)
      ? globSync(pattern, { cwd: tree.root, dot: true })
          .sort(inGlobOrder)
          .map((match) => tree.locate(match))
      : [file].filter((it) => withAbsent || isFile(it))
    if (found.length === 0 && !ignoreMissingValueFiles)
      throw new BrokenSource(`the values file ${pattern} does not exist.`)
    // A file that is named keeps its own place in the order.
    return found.filter((match) => match === file || !entries.some((entry) => entry.file === match))
  })
  return [...new Set(files)]
}

/** Argo CD takes a folder's own files before those of the folders in it. Later files win. */
function inGlobOrder(one: string, other: string): number {
  const [a = '', b = ''] = [one, other].map((path) => path.replace(/[^/]*$/, '\0$&').replaceAll('/', '\x01'))
  return a < b ? -1 : 1
}

async function locate(
  tools: RenderTools,
  app: ApplicationSource,
  { tree, folder, fill }: OpenPart,
  path: string,
): Promise<{ tree: Tree; file: string }> {
  if (/^[a-z][\w+.-]*:\/\//i.test(path))
    throw new Unrenderable(`a values file is a URL, which only Argo CD fetches. Set "argocd-server".`)
  const [first, ...rest] = path.split('/')
  const referred = app.parts.find(({ ref }) => ref && `$${ref}` === first)
  const git = referred && gitRevisionOf(referred)
  const home = git ? await tools.checkout(git) : tree
  const isFromRoot = git || path.startsWith('/')
  return {
    tree: home,
    file: home.locate(join('.', fill(git ? rest.join('/') : path)), isFromRoot ? home.root : folder),
  }
}
