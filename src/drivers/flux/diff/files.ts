import type {
  Artifact,
  GitRevision,
  HelmReleaseSource,
  KustomizationSource,
  RemoteChart,
} from '../../../model/source.js'

export type FluxSource = KustomizationSource | HelmReleaseSource
type Files = Artifact | RemoteChart

export function filesIn(source: FluxSource): Files {
  return source.kind === 'Kustomization' ? source.artifact : source.chart
}

/** What stands for these files in a proposal. */
export function addressOf(files: Files): GitRevision {
  return files.from === 'repository' ? { url: `${files.url}/${files.name}`, revision: files.version } : files
}

export function revisionOf(source: FluxSource): string {
  return addressOf(filesIn(source)).revision
}

export function withRevision<S extends FluxSource>(source: S, revision: string): S {
  if (source.kind === 'Kustomization') return { ...source, artifact: { ...source.artifact, revision } }
  const { chart } = source
  return {
    ...source,
    chart: chart.from === 'repository' ? { ...chart, version: revision } : { ...chart, revision },
  }
}
