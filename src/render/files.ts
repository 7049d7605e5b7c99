import { uniqBy } from 'es-toolkit/array'
import { execFile, type ExecFileException } from 'node:child_process'
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { glob } from 'tinyglobby'
import { withoutInputs } from '../base/environment.js'
import { Refusal } from '../base/errors.js'
import { withoutQuotations } from '../base/quotations.js'
import { clip, decode } from '../base/text.js'

export interface ManifestText {
  name: string
  text: string
}

const MOST_BYTES = 32 * 1024 * 1024
const KUSTOMIZATIONS = ['kustomization.yaml', 'kustomization.yml', 'Kustomization']
const MANIFEST = /\.(ya?ml|json)$/i

/** Reads what the `manifests` input names. A file that two entries name is read once. */
export async function readManifestTexts(
  entries: readonly string[],
  signal: AbortSignal,
): Promise<ManifestText[]> {
  const paths = (await Promise.all(entries.map(expand))).flat()
  const distinct = uniqBy(paths, (path) => realpathSync(path))
  const bytes = distinct.reduce((sum, path) => sum + statSync(path).size, 0)
  if (bytes > MOST_BYTES) throw new Refusal('"manifests" is larger than the limit of 32 MiB.')
  const read = async (path: string): Promise<ManifestText> =>
    statSync(path).isDirectory()
      ? { name: `${path} (kustomize output)`, text: await kustomize(path, signal) }
      : { name: path, text: decode(readFileSync(path), path) }
  return Promise.all(distinct.map(read))
}

/** Files, and folders that hold a kustomization. */
async function expand(entry: string): Promise<string[]> {
  const isFolder = existsSync(entry) && statSync(entry).isDirectory()
  if (isFolder && KUSTOMIZATIONS.some((name) => existsSync(join(entry, name)))) return [entry]
  if (existsSync(entry) && !isFolder)
    return [KUSTOMIZATIONS.includes(basename(entry)) ? dirname(entry) : entry]

  const found = isFolder
    ? (await glob('**', { cwd: entry })).map((file) => join(entry, file))
    : await glob(entry)
  const chart = found.find((file) => basename(file) === 'Chart.yaml')
  if (chart)
    throw new Refusal(
      `"manifests" has "${entry}", which takes in the Helm chart ${dirname(chart)}. Pass the output of "helm template".`,
    )
  const kustomization = found.find((file) => KUSTOMIZATIONS.includes(basename(file)))
  if (kustomization)
    throw new Refusal(
      `"manifests" has "${entry}", which takes in ${kustomization}. Name the folder of the kustomization to build.`,
    )
  const files = found.filter((file) => MANIFEST.test(file)).sort()
  if (files.length === 0 && !isFolder)
    throw new Refusal(
      `"manifests" has "${entry}", which matches no YAML or JSON file. Is the repository checked out?`,
    )
  return files
}

async function kustomize(folder: string, signal: AbortSignal): Promise<string> {
  const options = { signal, maxBuffer: MOST_BYTES, env: withoutInputs(process.env) }
  for (const [program, verb] of [
    ['kustomize', 'build'],
    ['kubectl', 'kustomize'],
  ] as const) {
    try {
      return (await promisify(execFile)(program, [verb, realpathSync(folder)], options)).stdout
    } catch (error) {
      const { code, stderr } = error as ExecFileException
      if (code !== 'ENOENT')
        throw new Refusal(
          `${program} could not build ${folder}: ${clip(withoutQuotations(stderr?.trim() || String(code)), 2000)}`,
        )
    }
  }
  throw new Refusal(`${folder} holds a kustomization, which needs kustomize or kubectl on PATH.`)
}
