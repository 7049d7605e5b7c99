import { createHash } from 'node:crypto'
import type { FluxObject, Reference } from './objects.js'

/** Whether a source that is put together from others holds what they hold now. Its own revision does not tell. */
export function holdsItsInputs(object: FluxObject, inputs: readonly FluxObject[]): boolean {
  const { kind, status } = object
  if (kind === 'ArtifactGenerator') return status?.observedSourcesDigest === digestOfSources(object, inputs)
  if (kind === 'ExternalArtifact') return inputs.every((generator) => hasGenerated(generator, object))
  if (kind !== 'GitRepository') return true
  return inputs.every((input) =>
    status?.includedArtifacts?.some(({ digest }) => digest === input.status?.artifact?.digest),
  )
}

function hasGenerated(generator: FluxObject, { metadata, status }: FluxObject): boolean {
  // A generator's inventory is a plain list, unlike a Kustomization's.
  const outputs = (generator.status?.inventory ?? []) as { name: string; digest: string }[]
  return outputs.some(({ name, digest }) => name === metadata.name && digest === status?.artifact?.digest)
}

/** https://github.com/fluxcd/source-watcher/blob/v2.1.0/api/v1beta1/observed_source.go */
function digestOfSources(generator: FluxObject, inputs: readonly FluxObject[]): string {
  const find = ({
    kind,
    name,
    namespace = generator.metadata.namespace,
  }: Reference): FluxObject | undefined =>
    inputs.find((it) => it.kind === kind && it.metadata.name === name && it.metadata.namespace === namespace)
  const parts = (generator.spec.sources ?? []).map((source) => {
    const { digest, revision, url } = find(source)?.status?.artifact ?? {}
    return `${source.alias}=[digest=${digest},revision=${revision},url=${url}]`
  })
  return `sha256:${createHash('sha256').update(parts.sort().join('|')).digest('hex')}`
}
