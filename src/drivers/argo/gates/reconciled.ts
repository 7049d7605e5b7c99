import { refuted, type Gate } from '../../../verdict/check.js'
import type { Application } from '../application.js'
import { skipsReconcile } from '../marks.js'

/** The controller can act on it. */
export const reconciled: Gate<{ app: Application | undefined }> = ({ app }) => {
  const what = 'Argo CD reconciles it'
  if (!app) return [refuted(what, 'it was deleted during this run.')]
  const { deletionTimestamp, finalizers } = app.metadata
  if (deletionTimestamp)
    return [
      refuted(what, `it is being deleted, held by the finalizers ${finalizers?.join(', ') ?? '(none)'}.`),
    ]
  const why = 'Argo CD ignores it while it has the annotation argocd.argoproj.io/skip-reconcile. Remove that.'
  return skipsReconcile(app) ? [refuted(what, why, { result: 'blocked' })] : []
}
