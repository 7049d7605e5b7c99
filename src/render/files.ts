import { uniqBy } from 'es-toolkit/array'
import { execFile, type ExecFileException } from 'node:child_process'
import { createReadStream, existsSync, realpathSync, statSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { promisify } from 'node:util'
import { glob } from 'tinyglobby'
import { withoutInputs } from '../base/environment.js'
import { Refusal } from '../base/errors.js'
import { withoutQuotations } from '../base/quotations.js'
import { clip, decode } from '../base/text.js'
import { MOST_BYTES } from './allowance.js'

export interface ManifestText {
  name: string
  text: string
  /** It is the output of a kustomization. */
  isOverlay?: boolean
}

const KUSTOMIZATIONS = ['kustomization.yaml', 'kustomization.yml', 'Kustomization']
const MANIFEST = /\.(ya?ml|json)$/i

/** Reads what the `manifests` input names. A file that two entries name is read once. */
export async function readManifestTexts(
  entries: readonly string[],
  signal: AbortSignal,
): Promise<ManifestText[]> {
  const paths = (await Promise.all(entries.map(expand))).flat()
  const texts: ManifestText[] = []
  // Counted as they come, since neither a pipe nor a build has a size beforehand.
  let bytesLeft = MOST_BYTES
  for (const path of uniqBy(paths, (it) => realpathSync(it))) {
    const { name, bytes } = await read(path, bytesLeft, signal)
    if ((bytesLeft -= bytes.length) < 0)
      throw new Refusal(`${name}: "manifests" passes the limit of 32 MiB here.`)
    texts.push({ name, text: decode(bytes, name), isOverlay: holdsKustomization(path) })
  }
  return texts
}

async function read(
  path: string,
  most: number,
  signal: AbortSignal,
): Promise<{ name: string; bytes: Buffer }> {
  if (!statSync(path).isDirectory())
    return { name: path, bytes: await buffer(createReadStream(path, { end: most, signal })) }
  if (!holdsKustomization(path)) return { name: path, bytes: Buffer.alloc(0) }
  return { name: `${path} (kustomize output)`, bytes: Buffer.from(await kustomize(path, signal)) }
}

function holdsKustomization(folder: string): boolean {
  return KUSTOMIZATIONS.some((name) => existsSync(join(folder, name)))
}

/** Files, and folders that hold a kustomization or no manifest at all. */
async function expand(entry: string): Promise<string[]> {
  const isFolder = existsSync(entry) && statSync(entry).isDirectory()
  if (isFolder && holdsKustomization(entry)) return [entry]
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
  return files.length > 0 ? files : [entry]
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
