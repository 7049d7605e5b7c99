import { uniqBy } from 'es-toolkit/array'
import { createReadStream, existsSync, realpathSync, statSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { glob } from 'tinyglobby'
import { Refusal } from '../base/errors.js'
import { decode } from '../base/text.js'
import { KUSTOMIZATION_FILES } from '../model/source.js'
import { MOST_BYTES } from './allowance.js'
import { isChart } from './helm.js'
import { kustomizationIn } from './kustomization-paths.js'
import { Programs } from './programs.js'

export interface ManifestText {
  name: string
  text: string
  /** It is the output of a kustomization. */
  isOverlay?: boolean
  isChart?: boolean
}

const MANIFEST = /\.(ya?ml|json)$/i

/** Gives what `helm template` prints for a chart's folder. */
export type RenderChart = (programs: Programs, folder: string) => Promise<string>

/** Reads what the `manifests` input names. A file that two entries name is read once. */
export async function readManifestTexts(
  entries: readonly string[],
  signal: AbortSignal,
  renderChart: RenderChart,
): Promise<ManifestText[]> {
  const paths = (await Promise.all(entries.map(expand))).flat()
  const programs = Programs.trusting(process.env, signal)
  // Counted as they come, since neither a pipe nor a build has a size beforehand.
  let bytesLeft = MOST_BYTES
  const read = async (path: string): Promise<Omit<ManifestText, 'text'> & { content: Buffer | string }> => {
    if (!statSync(path).isDirectory())
      return { name: path, content: await buffer(createReadStream(path, { end: bytesLeft, signal })) }
    if (kustomizationIn(path)) {
      const content = await programs.run('kustomize', ['build', realpathSync(path)], `build ${path}`)
      return { name: `${path} (kustomize output)`, content, isOverlay: true }
    }
    if (!isChart(path)) return { name: path, content: '' }
    return { name: `${path} (helm output)`, content: await renderChart(programs, path), isChart: true }
  }
  const texts: ManifestText[] = []
  for (const path of uniqBy(paths, (it) => realpathSync(it))) {
    const { content, ...about } = await read(path)
    const bytes = Buffer.from(content)
    if ((bytesLeft -= bytes.length) < 0)
      throw new Refusal(`${about.name}: "manifests" passes the limit of 32 MiB here.`)
    texts.push({ ...about, text: decode(bytes, about.name) })
  }
  return texts
}

/** Files, and folders that hold a kustomization, a chart or no manifest at all. */
async function expand(entry: string): Promise<string[]> {
  const isFolder = existsSync(entry) && statSync(entry).isDirectory()
  if (isFolder && (kustomizationIn(entry) || isChart(entry))) return [entry]
  if (existsSync(entry) && !isFolder)
    return [[...KUSTOMIZATION_FILES, 'Chart.yaml'].includes(basename(entry)) ? dirname(entry) : entry]

  const found = isFolder
    ? (await glob('**', { cwd: entry })).map((file) => join(entry, file))
    : await glob(entry)
  const chart = found.find((file) => basename(file) === 'Chart.yaml')
  if (chart)
    throw new Refusal(
      `"manifests" has "${entry}", which takes in the Helm chart ${dirname(chart)}. Name the chart's own folder.`,
    )
  const kustomization = found.find((file) => KUSTOMIZATION_FILES.includes(basename(file)))
  if (kustomization)
    throw new Refusal(
      `"manifests" has "${entry}", which takes in ${kustomization}. Name the folder of the kustomization to build.`,
    )
  const files = found.filter((file) => MANIFEST.test(file)).sort()
  if (files.length === 0 && !isFolder)
    throw new Refusal(
      `"manifests" has "${entry}", which matches no YAML or JSON file. Is the repository checked out?`,
    )
  return files.length > 0 ? files : [entry]
}
