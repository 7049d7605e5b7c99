import { isDeepStrictEqual } from 'node:util'
import type { ManifestSet } from '../../../diff/manifest-set.js'
import type { DiffSides } from '../../../diff/sides.js'
import { markOn, NOT_SUBSTITUTED } from '../../../model/marks/flux.js'
import { refOf, type KubeObject } from '../../../model/objects.js'
import { DOUBT } from '../../../render/output.js'
import type { FluxSource } from './files.js'

/** Flux fills in variables after it decrypts. Only the live Secret can tell that it holds none of those that change. */
export async function withDoubtedSecrets(
  { before, after, destination }: Pick<DiffSides, 'before' | 'after' | 'destination'>,
  deployed: FluxSource | undefined,
  proposed: FluxSource | undefined,
): Promise<ManifestSet> {
  const next = variablesOf(proposed)
  const changed = Object.entries(variablesOf(deployed)).filter(([name, old]) => old && old !== next[name])
  if (changed.length === 0) return after
  const entries = [...after].map(async ([key, object]): Promise<[string, KubeObject]> => {
    const isOpaque = object.kind === 'Secret' && 'sops' in object && !markOn(object, NOT_SUBSTITUTED)
    if (!isOpaque || !isDeepStrictEqual(before.get(key), object)) return [key, object]
    const live = await destination.read(refOf(object))
    const [name] = changed.find(([, old]) => live === 'unreadable' || holds(live, old)) ?? []
    const doubt = `it is encrypted, and may use the variable ${name}, which changes`
    return [key, name ? Object.assign({ [DOUBT]: doubt }, object) : object]
  })
  return new Map(await Promise.all(entries))
}

function variablesOf(source: FluxSource | undefined): Record<string, string> {
  const spec = source?.kind === 'Kustomization' ? source.object.spec : undefined
  return spec?.postBuild?.substitute ?? {}
}

function holds(secret: (KubeObject & { data?: Record<string, string> }) | undefined, value: string): boolean {
  return Object.values(secret?.data ?? {}).some(
    (it) => it === value || Buffer.from(it, 'base64').includes(value.replaceAll('\n', '')),
  )
}
