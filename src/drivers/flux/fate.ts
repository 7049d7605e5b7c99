import { owns } from '../../model/fields.js'
import { HELM_RELEASE } from '../../model/kinds.js'
import { fluxApplierOf, IGNORED, keepMarksOf, markOn } from '../../model/marks/flux.js'
import { HELM_RELEASE_KEYS, helmKeepMark, RESOURCE_POLICY } from '../../model/marks/helm.js'
import { annotationOf, describe, keyOf, kindOf, refOf, type KubeObject } from '../../model/objects.js'
import type { Fate, Occasion } from '../../target/target.js'
import { isSuspended, type FluxObject } from './objects.js'

const GOES: Fate = { is: 'goes' }

/** What Flux does with one of its owner's objects, when that leaves the source or the owner is deleted. */
export function fateUnder(owner: FluxObject, occasion: Occasion, object?: KubeObject): Fate {
  const why = whyAllStay(owner, occasion)
  if (why) return { is: 'stays', why }
  if (!object) return GOES
  return owner.kind === HELM_RELEASE.kind ? fateUnderHelm(occasion, object) : fateOfApplied(owner, object)
}

export function whyAllStay(owner: FluxObject, occasion: Occasion): string | undefined {
  const { prune = true, deletionPolicy = 'MirrorPrune' } = owner.spec
  const policy = occasion === 'delete' ? deletionPolicy : 'MirrorPrune'
  if (policy === 'MirrorPrune' && !prune) return `the ${owner.kind} has prune: false`
  if (policy === 'Orphan') return `the ${owner.kind} has deletionPolicy: Orphan`
  return occasion === 'delete' && isSuspended(owner) ? `the ${owner.kind} is suspended` : undefined
}

/** As it is written in Git, without its group. */
export function whyMarkedBy(object: KubeObject, marks: Parameters<typeof markOn>[1]): string | undefined {
  const mark = markOn(object, marks)
  return mark && `it is marked ${mark.replace(/^.*\//, '')}`
}

function fateOfApplied(owner: FluxObject, object: KubeObject): Fate {
  const kept = whyMarkedBy(object, keepMarksOf(kindOf(owner)))
  if (kept) return { is: 'stays', why: kept }
  const applier = fluxApplierOf(object, kindOf(owner))
  if (applier && keyOf(applier) !== keyOf(refOf(owner)))
    return { is: 'stays', why: `it now belongs to ${describe(applier)}` }
  // kustomize-controller 1.8.0 removes such an object, and later versions keep it.
  const ignored = whyMarkedBy(object, IGNORED)
  return ignored ? { is: 'stays', why: ignored, isUnsure: true } : GOES
}

function fateUnderHelm(occasion: Occasion, object: KubeObject): Fate {
  const { uid, managedFields = [] } = object.metadata
  // What a chart has in crds/ is in the inventory, and no part of the release. A mere manifest has no uid.
  if (uid && !annotationOf(object, HELM_RELEASE_KEYS[0]))
    return { is: 'stays', why: 'it is no part of the Helm release' }
  const mark = helmKeepMark(object)
  if (!mark) return GOES
  // An uninstall reads the mark in the release's manifest, so one that was added by hand protects nothing.
  const writers = managedFields.filter((it) => owns(it, ['metadata', 'annotations', RESOURCE_POLICY]))
  const isByHand = writers.length > 0 && !writers.some(({ manager }) => manager?.startsWith('helm'))
  return occasion === 'delete' && isByHand ? GOES : { is: 'stays', why: `it is marked ${mark}` }
}
