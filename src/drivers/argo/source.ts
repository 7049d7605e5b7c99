import { pick } from 'es-toolkit/object'
import type { ApplicationSource, ArgoSource } from '../../model/source.js'
import { sourcesOf, type Application } from './application.js'

export function sourceOfApplication(app: Application, buildOptions?: string): ApplicationSource {
  const { project = 'default', destination } = app.spec
  return {
    kind: 'Application',
    name: app.metadata.name,
    project,
    namespace: destination.namespace ?? '',
    parts: declaredSourcesOf(app),
    declared: declaredSourcesOf(app).map((it) => pick(it, ['repoURL', 'path', 'chart', 'targetRevision'])),
    buildOptions,
  }
}

/** The sources that people change. Under the hydrator that is the dry one, and not what Argo CD syncs. */
export function declaredSourcesOf(app: Application): ArgoSource[] {
  return app.spec.sourceHydrator ? [app.spec.sourceHydrator.drySource] : sourcesOf(app)
}

/** The part comes first. Those after it only lend their files. */
export function alone(source: ApplicationSource, part: ArgoSource): ApplicationSource {
  const lenders = source.parts
    .filter((other) => other.ref && other !== part && part.helm)
    .map(({ repoURL, targetRevision, ref }) => ({ repoURL, targetRevision, ref }))
  return { ...source, parts: [part, ...lenders] }
}

/** The paths that it reads. Commits hold this, so its form must stay. */
export function scopeOf({ parts }: ApplicationSource): string {
  return parts.flatMap(({ path, helm }) => [path ?? [], helm?.valueFiles ?? []].flat()).join(' ')
}
