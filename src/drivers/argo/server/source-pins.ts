import { Refusal } from '../../../base/errors.js'
import { sourcesOf, tipOf, type Application } from '../application.js'

/** These give each source the pin of the one before it: `getAmbiguousRevision` in server/application/application.go. */
const SHIFTS_PINS = /^v2\.(12\.[0-7]|13\.[01])\b/

export interface SourcePins {
  revisions: string[]
  /** From 1. */
  sourcePositions: number[]
}

/** How to ask this version of the server for `revisions` of an Application with several sources. */
export function sourcePins(version: string, app: Application, revisions: string[]): SourcePins {
  if (!SHIFTS_PINS.test(version))
    return { revisions, sourcePositions: revisions.map((_, index) => index + 1) }
  const [sources, tip] = [sourcesOf(app), tipOf(app)]
  const pinned = [...revisions.entries()].filter(
    ([index, revision]) => revision !== tip[index] && revision !== (sources[index]?.targetRevision || 'HEAD'),
  )
  if (pinned.some(([index, revision]) => (revisions[index + 1] ?? revision) !== revision))
    throw new Refusal(
      `the server of Argo CD ${version} would give one source's revision to the next. Use 2.12.8, 2.13.2 or later, or "kubeconfig".`,
    )
  return {
    revisions: pinned.map(([, revision]) => revision),
    sourcePositions: pinned.map(([index]) => index + 1),
  }
}
