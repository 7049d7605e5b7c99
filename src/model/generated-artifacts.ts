import { ARTIFACT_GENERATOR, FLUX_SOURCES, isKind } from './kinds.js'
import { kindOf, type KubeObject, type Ref } from './objects.js'
import type { Copy } from './source.js'

export type ArtifactGenerator = KubeObject<{
  sources?: { alias: string; kind: string; name: string; namespace?: string }[]
  artifacts?: { name: string; copy?: Copy[] }[]
}>

/** The ExternalArtifact that one of these objects, an ArtifactGenerator, would make under this name. */
export function artifactToCome(ref: Ref, objects: Iterable<KubeObject>): KubeObject | undefined {
  if (!isKind(ref, { group: FLUX_SOURCES, kind: 'ExternalArtifact' })) return undefined
  const { kind, name, namespace } = ref
  const generator = ([...objects] as ArtifactGenerator[]).find(
    (it) =>
      isKind(kindOf(it), ARTIFACT_GENERATOR) &&
      it.metadata.namespace === namespace &&
      it.spec?.artifacts?.some((artifact) => artifact.name === name),
  )
  const spec = generator && { sourceRef: { kind: generator.kind, name: generator.metadata.name } }
  return spec && { apiVersion: `${FLUX_SOURCES}/v1`, kind, metadata: { name, namespace }, spec }
}
