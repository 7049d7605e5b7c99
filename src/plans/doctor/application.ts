import { isGit, sourcesOf, type Application } from '../../drivers/argo/application.js'
import { describe, refOf, type KubeObject } from '../../model/objects.js'
import type { Checkup } from './checkup.js'

/** What does not depend on the way to Argo CD. */
export function examineApplication(checkup: Checkup, app: Application, isChild: boolean): void {
  const { sourceType, sourceTypes = [sourceType], reconciledAt, conditions = [] } = app.status ?? {}
  checkup.programs.add('git')
  for (const { repoURL } of isChild ? [] : sourcesOf(app).filter(isGit)) checkup.repositories.add(repoURL)
  if (sourceTypes.includes('Kustomize')) checkup.programs.add('kustomize')
  if (sourceTypes.includes('Helm') || sourcesOf(app).some(({ chart }) => chart)) checkup.programs.add('helm')
  const error = conditions.find(({ type }) => ['ComparisonError', 'InvalidSpecError'].includes(type))
  if (error)
    checkup.note(
      describe(refOf(app)),
      'failed',
      `Argo CD cannot compare it with its source: ${error.message}`,
    )
  else if (!reconciledAt) noteUnseen(checkup, app, 'Argo CD has not looked at it yet')
}

export function noteUnseen(checkup: Checkup, object: KubeObject, why: string): void {
  checkup.note(describe(refOf(object)), 'limited', `${why}, so the rights on its resources cannot be checked`)
}
