import type { ApplicationSource } from '../../model/source.js'
import { sourcesOf, type Application } from './application.js'

export function sourceOfApplication(app: Application, buildOptions?: string): ApplicationSource {
  const { project = 'default', destination } = app.spec
  return {
    kind: 'Application',
    name: app.metadata.name,
    project,
    namespace: destination.namespace ?? '',
    parts: sourcesOf(app),
    buildOptions,
  }
}
