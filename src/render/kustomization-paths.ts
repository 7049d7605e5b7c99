import { dirname, join } from 'node:path'
import { globSync } from 'tinyglobby'
import { movedTo, type Proposal } from '../model/proposal.js'
import { KUSTOMIZATION_FILES } from '../model/source.js'
import { Unrenderable } from './errors.js'
import { documentsIn, isFile, isFolder, type Tree } from './tree.js'

const CHARTS = ['helmcharts', 'helmglobals', 'helmchartinflationgenerator']
const CHART_PATHS = ['chartHome', 'valuesFile', 'additionalValuesFiles']
const CHART_SETTINGS = [
  ...['name', 'version', 'repo', 'releaseName', 'namespace', 'valuesInline', 'valuesMerge'],
  ...['includeCRDs', 'skipHooks', 'skipTests', 'apiVersions', 'kubeVersion', 'devel'],
]
const BASES = ['resources', 'bases', 'components']
const PLUGINS = ['generators', 'transformers', 'validators']
const FILES = [
  'crds',
  'configurations',
  'patchesstrategicmerge',
  'path',
  'paths',
  'files',
  'env',
  'envs',
  'targetfilepath',
]
/** Their keys are the user's own, or their `path` is a field's. */
const FREE_FORM = /^(common)?(labels|annotations)$|^(metadata|pairs|fields|fieldspecs|target)$/
const REMOTE = /^([a-z][\w+.-]*:\/\/|git@|git::|github\.com[/:])/i

export function kustomizationIn(folder: string): string | undefined {
  return KUSTOMIZATION_FILES.map((name) => join(folder, name)).find(isFile)
}

/**
 * Refuses a build that would read anything but the tree and remote bases. The programs do not hold that themselves:
 * `flux build` puts any file of the machine into a ConfigMap, and Kustomize the answer of any URL.
 * `additions` are the fields that the target adds to the first kustomization. Gives whether the build inflates charts.
 */
export function confine(
  tree: Tree,
  start: string,
  additions: object,
  mayInflate = false,
  proposal: Proposal = [],
): boolean {
  const folders = new Set([start])
  let inflates = false

  const follow = (key: string, text: string, folder: string): void => {
    const isPlugin = PLUGINS.includes(key)
    if (text.includes('\n') || text.startsWith('{')) {
      if (isPlugin) for (const it of documentsIn(text, tree.nameOf(folder))) visitPlugin(it, folder)
      if (!isPlugin || !isFile(tree.locate(text, folder))) return void tree.locate(text, folder)
    }
    const path = key === 'files' ? text.slice(text.indexOf('=') + 1) : text
    if (REMOTE.test(path)) {
      if (BASES.includes(key)) return refuseMovedBase(path, proposal, tree.nameOf(folder))
      throw new Unrenderable(`${tree.nameOf(folder)} takes "${key}" from a URL, and only bases are fetched.`)
    }
    const found = tree.locate(path, folder)
    if (isFolder(found) && isPlugin)
      throw new Unrenderable(
        `${tree.nameOf(folder)} builds its "${key}" from a folder, which is not run here.`,
      )
    if (isFolder(found) && BASES.includes(key)) folders.add(found)
    if (isFile(found) && isPlugin) for (const it of tree.documents(found)) visitPlugin(it, folder)
  }

  const visitPlugin = (plugin: unknown, folder: string): void => {
    const { apiVersion, kind } = plugin as { apiVersion?: unknown; kind?: unknown }
    if (apiVersion !== 'builtin' || kind === 'HelmChartInflationGenerator')
      throw new Unrenderable(`${tree.nameOf(folder)} needs a Kustomize plugin, and no plugin is run here.`)
    visit(plugin, '', folder)
  }

  const visit = (value: unknown, key: string, folder: string): void => {
    if (typeof value === 'string' && [...BASES, ...PLUGINS, ...FILES].includes(key))
      follow(key, value, folder)
    if (typeof value !== 'object' || value === null || FREE_FORM.test(key)) return
    if (CHARTS.includes(key)) {
      if (!mayInflate || key === 'helmchartinflationgenerator')
        throw new Unrenderable(
          `${tree.nameOf(folder)} has "helmCharts", which are rendered only for Argo CD with --enable-helm among its readable settings.`,
        )
      inflates = true
      return confineCharts(tree, folder, value)
    }

    // Go matches the names of fields in any letter case.
    for (const [name, child] of Object.entries(value))
      visit(child, Array.isArray(value) ? key : name.toUpperCase().toLowerCase(), folder)
  }

  visit(additions, '', start)
  for (const folder of folders) {
    const file = kustomizationIn(folder)
    if (file) visit(tree.documents(file), '', folder)
    // Flux then writes one, of all that it finds below.
    else {
      tree.requireWhole(folder)
      for (const below of globSync(`**/{${KUSTOMIZATION_FILES.join()}}`, {
        cwd: folder,
        dot: true,
        followSymbolicLinks: false,
      }))
        folders.add(tree.locate(dirname(below), folder))
    }
  }
  return inflates
}

/** Kustomize fetches a remote base by itself, and so gets its branch as it is before the proposal. */
function refuseMovedBase(base: string, proposal: Proposal, user: string): void {
  const [address = '', query] = base
    .replace(/^git::/i, '')
    .replace(/^github\.com[/:]/i, 'https://github.com/')
    .split('?')
  const parameters = new URLSearchParams(query)
  const revision = parameters.get('ref') ?? parameters.get('version') ?? 'HEAD'
  // The repository ends at one of these marks, or else after its owner and name.
  const [url = address] =
    /^.*?(\/_git\/[^/]+|\.git(?=\/|$)|[^:/](?=\/\/))/.exec(address) ??
    /^(\w+:\/\/[^/]+\/|[^:]+:)[^/]+\/[^/]+/.exec(address) ??
    []
  if ((movedTo(proposal, { url, revision }) ?? revision) !== revision)
    throw new Unrenderable(
      `${user} has a remote base that follows ${revision}, which the change moves too. Name that base by its path.`,
    )
}

/** Kustomize hands these to Helm as arguments and paths, unchecked. `configHome` could bring a plugin. */
function confineCharts(tree: Tree, folder: string, settings: object): void {
  for (const [key, value] of [settings].flat().flatMap((it) => Object.entries<unknown>({ ...it }))) {
    const texts = [value].flat().filter((it) => typeof it === 'string')
    const isPath = CHART_PATHS.includes(key)
    const isSafe = (text: string): boolean =>
      key === 'repo'
        ? /^(https?|oci):\/\//.test(text)
        : isPath
          ? /^(?!-)[^:,"]*$/.test(text)
          : /^\w(?!.*\.\.)/s.test(text) || (key === 'version' && /^[\^~<>=*][^/]*$/.test(text))
    if (!(isPath || CHART_SETTINGS.includes(key)) || !texts.every((text) => !text || isSafe(text)))
      throw new Unrenderable(`${tree.nameOf(folder)} has a "${key}" for its charts that is not taken here.`)
    for (const path of isPath ? texts : []) tree.locate(path, folder)
  }
}
