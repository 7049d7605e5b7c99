import { messageOf } from '../../base/errors.js'
import type { GitHub } from '../../forge/client.js'
import { formerNamesOf } from '../../forge/former-names.js'
import { annotationOf, type KubeObject } from '../../model/objects.js'
import { ANNOTATIONS, LABELS, repositoryLabel } from './identity.js'

export type Belongs = (namespace: KubeObject) => Promise<boolean>

/** Tells the namespaces that are this repository's previews, under any name that it has had, and have these labels. */
export function ownership(
  github: GitHub,
  labels: Record<string, string>,
  warn: (message: string) => void,
): Belongs {
  const { context } = github
  const current = repositoryLabel(context)
  const isFormerName = formerNamesOf(github)
  return async (namespace) => {
    const held = namespace.metadata.labels ?? {}
    if (Object.entries(labels).some(([name, value]) => name !== LABELS.repository && held[name] !== value))
      return false
    if (held[LABELS.repository] === current) return true
    const repository = annotationOf(namespace, ANNOTATIONS.repository)
    // The label also tells whether that name is one on this server.
    if (!repository || held[LABELS.repository] !== repositoryLabel({ ...context, repository })) return false
    return isFormerName(repository).catch((error: unknown) => {
      warn(
        `Whether ${repository} is an earlier name of this repository could not be checked: ${messageOf(error)}.`,
      )
      return false
    })
  }
}
