import { Refusal } from '../../base/errors.js'
import { didYouMean } from '../../base/text.js'
import { tolerate } from '../../clients/http/api-error.js'
import type { Cluster } from '../../clients/kube/cluster.js'
import { keyOf, refOf, type KubeObject, type Ref } from '../../model/objects.js'

export type Secret = KubeObject & { data?: Record<string, unknown>; stringData?: Record<string, unknown> }

const FIELDS = ['apiVersion', 'kind', 'metadata', 'type', 'immutable', 'data', 'stringData']
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/

export function isSecret(object: KubeObject): object is Secret {
  return object.kind === 'Secret' && object.apiVersion === 'v1'
}

/**
 * Moves `stringData` into `data`: the server owns no key of the first, so one that left the manifest would live on.
 * Mistakes are refused here, where the message need not quote them.
 */
export function encodeStringData(secret: Secret, place: string): void {
  refuseStrayFields(secret, place)
  const entriesOf = (field: 'data' | 'stringData'): [string, string][] => {
    const entries = secret[field] ?? {}
    if (typeof entries !== 'object' || Array.isArray(entries))
      throw new Refusal(`${place}: ${field} must map keys to values. Is a space missing after a colon?`)
    return Object.entries(entries).map(([key, given], index) => {
      const value = given ?? ''
      if (!/^[\w.-]+$/.test(key))
        throw new Refusal(
          `${place}: key ${index + 1} of ${field} is not valid. Is a space missing after its colon?`,
        )
      if (typeof value !== 'string')
        throw new Refusal(`${place}: ${field}.${key} must be text: put it in quotes.`)
      if (field === 'data' && !isBase64(value))
        throw new Refusal(`${place}: data.${key} is not base64. Plain text goes in stringData.`)
      return [key, field === 'data' ? value : Buffer.from(value).toString('base64')]
    })
  }
  const entries = [...entriesOf('data'), ...entriesOf('stringData')]
  secret.data = entries.length > 0 ? Object.fromEntries(entries) : undefined
  delete secret.stringData
}

/** Values under a misspelt or mis-indented field would not be known as secrets. */
function refuseStrayFields(secret: Secret, place: string): void {
  const stray = Object.keys(secret).find((field) => !FIELDS.includes(field))
  const nested = Object.keys(secret.metadata).find((field) => /^(string)?data$/i.test(field))
  if (nested) throw new Refusal(`${place}: ${nested} is indented under metadata.`)
  if (stray === undefined) return
  const advice = didYouMean(stray, FIELDS)
  throw new Refusal(
    advice
      ? `${place}: a Secret has no field "${stray}".${advice} Check its indentation too.`
      : `${place}: a Secret has only the fields ${FIELDS.join(', ')}, and this has another. Check its indentation.`,
  )
}

function isBase64(text: string): boolean {
  const packed = text.replace(/[\r\n]/g, '')
  return packed.length % 4 === 0 && BASE64.test(packed)
}

/** A diff shows other objects whole, and they may hold a copy of a Secret's value. Reading one is enough to hide it. */
export async function learnSecretsNear(
  { cluster }: { cluster: Cluster },
  declared: readonly { object: KubeObject }[],
  read: ReadonlyMap<string, KubeObject>,
): Promise<void> {
  const unread = new Map<string, Ref>()
  for (const object of [...declared.map((it) => it.object), ...read.values()]) {
    for (const name of isSecret(object) ? [object.metadata.name] : secretsNamedIn(object.spec)) {
      const ref = { group: '', kind: 'Secret', namespace: refOf(object).namespace, name }
      if (ref.namespace && !read.has(keyOf(ref))) unread.set(keyOf(ref), ref)
    }
  }
  await Promise.all([...unread.values()].map((ref) => cluster.get(ref).catch(tolerate(403))))
}

/** By `secretName`, `secretRef`, `secretKeyRef` and their like, at any depth, so that custom kinds count too. */
function secretsNamedIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return []
  return Object.entries(value).flatMap(([key, child]: [string, unknown]) => {
    const name =
      /secret(name|ref|keyref)?$/i.test(key) && ((child as { name?: unknown } | null)?.name ?? child)
    return typeof name === 'string' && /^[a-z0-9][a-z0-9.-]*$/.test(name) ? name : secretsNamedIn(child)
  })
}
