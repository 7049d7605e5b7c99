import { mapValues } from 'es-toolkit/object'
import { Refusal } from '../../base/errors.js'
import type { Secrets } from '../../base/secrets.js'
import { didYouMean, joinNames } from '../../base/text.js'
import { VARIABLE } from '../../base/variables.js'
import { concerns, containersOf, imageName } from '../../model/images.js'
import type { ImageOverride } from '../../model/inputs.js'
import { isSkipped } from '../../model/marks/hooks.js'
import type { KubeObject } from '../../model/objects.js'
import { Allowance } from '../../render/allowance.js'
import type { ManifestText } from '../../render/files.js'
import { parseDocuments, type Located } from '../../render/kubectl-yaml.js'
import { relocated } from './relocate.js'
import { encodeStringData, isSecret } from './secret-data.js'

export interface Manifest {
  object: KubeObject
  place: string
}

export interface Rendering {
  variables: ReadonlyMap<string, string>
  images: readonly ImageOverride[]
  secrets: Secrets
  /** Where the output of a kustomization goes, whichever namespace it sets. */
  moveTo?: string
  isLate?: () => boolean
}

const MOST_OBJECTS = 20_000
/** The API server's own limit on a request. */
const MOST_OBJECT_BYTES = 3 * 1024 * 1024
/** What `kubectl get -o yaml` adds, and an apply must not carry. */
const SERVER_FIELDS = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'managedFields',
  'selfLink',
]

export function renderManifests(
  texts: readonly ManifestText[],
  { variables, images, secrets, moveTo, isLate }: Rendering,
): Manifest[] {
  const allowance = new Allowance(isLate)
  const manifests: Manifest[] = []
  for (const { name, text, isOverlay } of texts) {
    const first = manifests.length
    for (const document of unwrapLists(parseDocuments(text, name, allowance))) {
      const { place } = document
      allowance.requireTime(place)
      if (manifests.length === MOST_OBJECTS)
        throw new Refusal(`${place}: "manifests" passes the limit of ${MOST_OBJECTS} objects here.`)
      manifests.push({ object: validate(fill(document, variables, allowance), place), place })
    }
    if (isOverlay && moveTo) manifests.push(...relocated(manifests.splice(first), moveTo))
  }
  for (const { object, place } of manifests) {
    if (!isSecret(object)) continue
    encodeStringData(object, place)
    secrets.addValuesOf(object)
  }
  const kept = manifests.filter(({ object }) => !isSkipped(object))
  for (const { object } of kept) dropPlaceholders(object)
  replaceImages(kept, images)
  return kept
}

/** A misspelt name would leave its `${NAME}` in what is deployed. */
export function unusedVariableWarnings(
  texts: readonly ManifestText[],
  variables: ReadonlyMap<string, string>,
): string[] {
  const used = new Set<string>()
  for (const { text } of texts) for (const [, name = ''] of text.matchAll(VARIABLE)) used.add(name)
  const unfilled = [...used].filter((name) => !variables.has(name))
  return [...variables.keys()]
    .filter((name) => !used.has(name))
    .map((name) => `"variables" gives ${name}, which no manifest uses.${didYouMean(name, unfilled)}`)
}

function* unwrapLists(documents: Iterable<Located>): Generator<Located> {
  for (const { value, place } of documents) {
    const { kind, items } = value as { kind?: unknown; items?: unknown }
    if (typeof kind !== 'string' || !kind.endsWith('List') || !(Array.isArray(items) || items === null))
      yield { value, place }
    else
      for (const [index, item] of ((items ?? []) as unknown[]).entries())
        yield* unwrapLists([{ value: item ?? {}, place: `${place}, item ${index + 1}` }])
  }
}

/** Copies the value, which also parts what aliases share. It works on parsed strings, so no value can change the structure. */
function fill(
  { value: document, place }: Located,
  variables: ReadonlyMap<string, string>,
  allowance: Allowance,
): unknown {
  let bytes = 0
  const grow = (amount: number): void => {
    if ((bytes += amount) > MOST_OBJECT_BYTES)
      throw new Refusal(`${place}: the object is over the limit of 3 MiB.`)
  }
  const filled = (whole: string, name: string): string => {
    const value = variables.get(name) ?? whole
    grow(value.length - whole.length)
    allowance.spendCharacters(value.length - whole.length, place)
    return value
  }
  const copy = (value: unknown): unknown => {
    grow(typeof value === 'string' ? value.length + 2 : 2)
    if (typeof value === 'string') return value.replace(VARIABLE, filled)
    if (Array.isArray(value)) return value.map(copy)
    if (typeof value !== 'object' || value === null) return value
    // What the parser makes of a key that is itself a mapping.
    if ('[object Object]' in value)
      throw new Refusal(`${place}: it has a {{ template }} that nothing has filled in.`)
    return mapValues(value as Record<string, unknown>, (child, key) => (grow(key.length), copy(child)))
  }
  return copy(document)
}

function validate(value: unknown, place: string): KubeObject {
  const refuse = (why: string): never => {
    throw new Refusal(`${place}: ${why}.`)
  }
  if (typeof value !== 'object' || Array.isArray(value)) refuse('not a Kubernetes object')
  const object = value as KubeObject
  const { apiVersion, kind, metadata } = object
  if (typeof apiVersion !== 'string' || !/^([\w.-]+\/)?\w+$/.test(apiVersion))
    refuse('apiVersion is missing or malformed')
  if (typeof kind !== 'string' || !/^[A-Z]\w*$/.test(kind)) refuse('kind is missing or malformed')
  if ((metadata?.name ?? '') === '' && !metadata?.generateName) refuse('metadata.name is missing')
  for (const field of ['name', 'generateName', 'namespace'] as const) {
    const text: unknown = metadata[field] ?? ''
    if (typeof text !== 'string') refuse(`metadata.${field} must be text: put it in quotes`)
    if (/\$\{/.test(text as string))
      refuse(`metadata.${field} uses a variable that "variables" does not give`)
    if (/[/%\s]|^\.\.?$/.test(text as string)) refuse(`metadata.${field} is not a valid name`)
  }
  for (const field of ['labels', 'annotations'] as const) {
    const entries = Object.entries<unknown>(metadata[field] ?? {})
    const odd = entries.find(([, text]) => typeof text !== 'string' && text !== null)
    if (odd) refuse(`metadata.${field}.${odd[0]} must be text: put it in quotes`)
    // kubectl reads a key with no value as empty text.
    metadata[field] =
      entries.length > 0
        ? Object.fromEntries(entries.map(([key, text]) => [key, (text ?? '') as string]))
        : undefined
  }
  for (const field of SERVER_FIELDS) delete (metadata as unknown as Record<string, unknown>)[field]
  return object
}

/** A controller fills these in, and applying the empty value would undo its work each time. */
function dropPlaceholders(object: KubeObject): void {
  const { kind, aggregationRule, webhooks } = object as KubeObject & {
    aggregationRule?: object
    webhooks?: unknown
  }
  if (kind === 'ClusterRole' && aggregationRule) delete (object as { rules?: unknown }).rules
  if (!kind.endsWith('WebhookConfiguration') || !Array.isArray(webhooks)) return
  for (const webhook of webhooks as ({ clientConfig?: { caBundle?: string | null } } | null)[])
    if (webhook?.clientConfig && !webhook.clientConfig.caBundle) delete webhook.clientConfig.caBundle
}

function replaceImages(manifests: readonly Manifest[], images: readonly ImageOverride[]): void {
  const containers = images.length > 0 ? manifests.flatMap(({ object }) => containersOf(object.spec)) : []
  const fits = (it: ImageOverride, image: string): boolean =>
    it.name === imageName(image) && concerns(it, image)
  const idle = images.find((it) => !containers.some(({ image }) => fits(it, image)))
  if (idle)
    throw new Refusal(
      `"images" names ${idle.from ?? idle.name}, which matches no container. The manifests have: ${joinNames([...new Set(containers.map(({ image }) => (idle.from ? image : imageName(image))))]) || 'none'}.`,
    )
  for (const container of containers)
    container.image = images.findLast((it) => fits(it, container.image))?.image ?? container.image
}
