import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { globSync } from 'tinyglobby'
import type { Scratch } from '../../base/scratch.js'
import type { HelmReleaseSource } from '../../model/source.js'
import { MOST_BYTES } from '../allowance.js'
import { BrokenSource, Unrenderable } from '../errors.js'
import { failedWith } from '../programs.js'

// helm-controller renders with the cluster and the release's history at hand. `helm template` has no flag for either,
// so a chart that asks for them is rendered from an edited copy.

const ACTION = /\{\{[^]*?\}\}/g
const LOOKUP = /(?<![\w.$"/-])lookup(?=\s+["`($.])/g
const NUMBER = /(?:\$\w*)?(?:\.\w+)*\.Release\.Revision\b/g
/** A call that fails only if it is reached, and names itself. */
const TRIPWIRE = 'toToml "lookup"'
const TRIPPED = /wrong number of args for toToml/
const MOST_PROBES = 20

export interface Released {
  /** What Helm prints. */
  text: string
  /** The templates that call `lookup`, as the `# Source:` lines of `text` name them. */
  lookingUp: string[]
}

export async function renderAsReleased(
  scratch: Scratch,
  folder: string,
  { release, values, valuesFrom }: HelmReleaseSource,
  template: (folder: string) => Promise<string>,
): Promise<Released> {
  if (!release) return { text: await template(folder), lookingUp: [] }
  const texts = globSync(['**/templates/**', '**/charts/*.tgz'], { cwd: folder }).map((file) => {
    const bytes = readFileSync(join(folder, file))
    return String(file.endsWith('.tgz') ? gunzipSync(bytes, { maxOutputLength: 4 * MOST_BYTES }) : bytes)
  })
  const mentions = (words: RegExp, among = texts): boolean => among.some((text) => text.search(words) >= 0)
  if (release.doubtsLookups && mentions(/\{\{[^}]*\blookup\s/, [JSON.stringify(values ?? {}), ...valuesFrom]))
    throw new Unrenderable('its values call "lookup", which only helm-controller can answer.')
  const probes = release.doubtsLookups && mentions(LOOKUP)
  if (!probes && !release.build && !mentions(/\.Release\.Revision\b/))
    return { text: await template(folder), lookingUp: [] }

  const copy = await unpackedCopy(scratch, folder)
  rewriteActions(copy, NUMBER, `(int ${release.number})`)
  if (release.build)
    edit(join(copy, 'Chart.yaml'), (text) =>
      text.replace(/^(version:\s*["']?[^\s"'+]+)(\+[^\s"']*)?/m, `$1+${release.build}`),
    )
  const lookingUp = async (): Promise<string[]> =>
    probes ? templatesThatLookUp(await unpackedCopy(scratch, copy), template) : []
  const text = await template(copy).catch(async (error: unknown) => {
    const [first] = failedWith(error, /missing in charts\//) ? [] : await lookingUp()
    if (!first || !(error instanceof BrokenSource)) throw error
    throw new Unrenderable(`${first} calls "lookup", which finds nothing here, and then ${error.message}`)
  })
  return { text, lookingUp: await lookingUp() }
}

/** Helm stops at the first template that fails, so each that is found is emptied for the next try. */
async function templatesThatLookUp(
  probe: string,
  template: (folder: string) => Promise<string>,
): Promise<string[]> {
  rewriteActions(probe, LOOKUP, TRIPWIRE)
  const found: string[] = []
  while (found.length < MOST_PROBES) {
    const error = await template(probe).then(
      () => undefined,
      (it: unknown) => it,
    )
    if (!failedWith(error, TRIPPED)) return found
    const name = error.find(/\S+?\/templates\/[^\s:]+/) ?? ''
    // Helm puts the chart's name first, and a subchart may go by an alias.
    const file = globSync(name.replace(/^[^/]+\//, ''), { cwd: probe, absolute: true })[0]
    if (!file || found.includes(name)) break
    found.push(name)
    writeFileSync(file, '')
  }
  throw new Unrenderable('its chart calls "lookup", which only helm-controller can answer.')
}

async function unpackedCopy(scratch: Scratch, folder: string): Promise<string> {
  const copy = scratch.folder()
  cpSync(folder, copy, { recursive: true, dereference: true })
  for (const file of globSync('**/charts/*.tgz', { cwd: copy, absolute: true })) {
    const { extract } = await import('tar')
    extract({
      file,
      cwd: dirname(file),
      sync: true,
      filter: (_, entry) => 'type' in entry && entry.type === 'File',
    })
    rmSync(file)
  }
  return copy
}

function rewriteActions(chart: string, words: RegExp, replacement: string): void {
  for (const file of globSync('**/templates/**', { cwd: chart, absolute: true }))
    edit(file, (text) => text.replace(ACTION, (action) => action.replace(words, replacement)))
}

function edit(file: string, change: (text: string) => string): void {
  writeFileSync(file, change(readFileSync(file, 'latin1')), 'latin1')
}
