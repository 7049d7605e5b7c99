import { createHash } from 'node:crypto'
import { join } from 'node:path'
import type { Capabilities, RemoteChart } from '../model/source.js'
import { Unrenderable } from './errors.js'
import { failedWith, type Programs } from './programs.js'
import { isFile, type Tree } from './tree.js'

export interface Release {
  name: string
  namespace: string
  /** Later ones win. */
  valueFiles: readonly string[]
  flags: readonly string[]
  capabilities?: Partial<Capabilities>
}

interface ChartFile {
  dependencies?: { name?: string; repository?: string }[]
}

const MISSING_DEPENDENCY = /missing in charts\/ directory/
const NO_ACCESS = /\b40[13]\b|unauthorized|denied|credential|dial tcp|x509|timeout/i

export function isChart(folder: string): boolean {
  return isFile(join(folder, 'Chart.yaml'))
}

/** The flags among these that are on. */
export function switches(flags: Record<string, boolean | undefined>): string[] {
  return Object.keys(flags).flatMap((name) => (flags[name] ? `--${name}` : []))
}

export function helmTemplate(
  programs: Programs,
  folder: string,
  label: string,
  release: Release,
): Promise<string> {
  const { name, namespace, valueFiles, flags, capabilities: { kubeVersion, apiVersions = [] } = {} } = release
  const args = [
    ...['template', `--namespace=${namespace || 'default'}`],
    ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []),
    ...apiVersions.map((it) => `--api-versions=${it}`),
    // Helm reads this flag as CSV.
    ...valueFiles.map((file) => `--values="${file.replaceAll('"', '""')}"`),
    ...flags,
    ...['--', name, folder],
  ]
  return programs.run('helm', args, `render ${label}`)
}

export function lacksDependency(error: unknown): boolean {
  return failedWith(error, MISSING_DEPENDENCY)
}

export function renderChart(
  programs: Programs,
  tree: Tree,
  path: string,
  label: string,
  release: Release,
): Promise<string> {
  return withDependencies(programs, tree, path, label, (folder) =>
    helmTemplate(programs, folder, label, release),
  )
}

/** As the controllers do: dependencies are fetched only if the chart does not hold them. */
export async function withDependencies<T>(
  programs: Programs,
  tree: Tree,
  path: string,
  label: string,
  template: (folder: string) => Promise<T>,
): Promise<T> {
  tree.requireWhole(tree.locate('charts', tree.folder(path)))
  try {
    return await template(tree.folder(path))
  } catch (error) {
    if (!lacksDependency(error)) throw error
  }
  return tree.borrow([], async (copy) => {
    const folder = copy.folder(path)
    const repositories = ['repository-config', 'repository-cache'].map(
      (flag) => `--${flag}=${join(copy.root, '.git', flag)}`,
    )
    const job = `fetch the dependencies of ${label}`
    for (const url of repositoriesOf(copy, folder)) {
      const name = createHash('sha256').update(url).digest('hex').slice(0, 12)
      await download(programs, ['repo', 'add', ...repositories, '--', name, url], job)
    }
    await download(programs, ['dependency', 'build', '--skip-refresh', ...repositories, folder], job)
    return template(folder)
  })
}

export async function pullChart(programs: Programs, chart: RemoteChart, into: string): Promise<void> {
  const { url, name, version, insecure } = chart
  // Argo CD names a registry without a scheme.
  const isRegistry = !/^https?:\/\//.test(url)
  const address = `oci://${[url.replace(/^oci:\/\/|\/+$/g, ''), name].filter(Boolean).join('/')}`
  const isDigest = version.startsWith('sha256:')
  const args = [
    ...['pull', '--untar', `--untardir=${into}`, ...switches({ 'plain-http': isRegistry && insecure })],
    ...(isDigest ? [] : [`--version=${version}`]),
    ...(isRegistry ? ['--', isDigest ? `${address}@${version}` : address] : [`--repo=${url}`, '--', name]),
  ]
  await download(programs, args, `fetch ${labelOf(chart)}`)
}

export function labelOf({ url, name, version }: RemoteChart): string {
  return `the chart ${name || url} ${version}`
}

/** A version that does not exist is the source's fault. A host that will not answer this run is not. */
export async function download(
  programs: Programs,
  args: string[],
  job: string,
  program: 'helm' | 'flux' | 'kustomize' = 'helm',
): Promise<string> {
  return programs.run(program, args, job).catch((error: unknown) => {
    if (!failedWith(error, NO_ACCESS)) throw error
    throw new Unrenderable(`${error.message} (charts and artifacts are fetched without credentials)`)
  })
}

/** Those that Helm must be told of. A dependency in a folder must be inside the tree. */
function repositoriesOf(tree: Tree, folder: string): Set<string> {
  const urls = ['Chart.yaml', 'Chart.lock', 'requirements.yaml', 'requirements.lock']
    .map((name) => join(folder, name))
    .filter(isFile)
    .flatMap((file) => (tree.documents(file)[0] as ChartFile | undefined)?.dependencies ?? [])
    .map(({ repository }) => String(repository))
  for (const url of urls) if (url.startsWith('file://')) tree.locate(url.slice('file://'.length), folder)
  return new Set(urls.filter((url) => /^https?:\/\//.test(url)))
}
