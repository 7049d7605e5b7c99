import { DEFINITION, isKind } from '../../model/kinds.js'
import { ARGO_FINALIZER, argoKeepMark, syncOptionOf } from '../../model/marks/argo.js'
import type { KubeObject, Ref } from '../../model/objects.js'
import type { Fate, Occasion } from '../../target/target.js'
import type { ApplicationSet } from './application-set.js'
import type { Application } from './application.js'

const GOES: Fate = { is: 'goes' }

/** What Argo CD does with one of an Application's objects, in a sync that prunes or when the Application is deleted. */
export function fateUnder(app: Application, ref: Ref, occasion: Occasion, object?: KubeObject): Fate {
  if (occasion === 'delete' && !app.metadata.finalizers?.some((it) => it.startsWith(ARGO_FINALIZER)))
    return { is: 'stays', why: 'the Application has no resources-finalizer' }
  if (occasion === 'delete' && isKind(ref, DEFINITION)) return { is: 'stays', why: 'Argo CD keeps CRDs' }

  const option = occasion === 'delete' ? 'Delete' : 'Prune'
  const [never, confirm] = [`${option}=false`, `${option}=confirm`]
  const own =
    object && ((occasion === 'delete' && argoKeepMark(object)) || syncOptionOf(object, never, confirm))
  const mark = own ?? app.spec.syncPolicy?.syncOptions?.find((it) => it === never || it === confirm)
  if (!mark) return GOES
  // Older versions take these options only from the object itself.
  return { is: mark === confirm ? 'needs confirming' : 'stays', why: `it is marked ${mark}`, isUnsure: !own }
}

/** The same for a set's Applications. When the set is deleted, the garbage collector takes them, and heeds no mark. */
export function fateUnderSet({ spec }: ApplicationSet, occasion: Occasion): Fate {
  const policy = spec?.syncPolicy?.applicationsSync ?? 'sync'
  const keeps = occasion === 'prune' && ['create-only', 'create-update'].includes(policy)
  return keeps ? { is: 'stays', why: `the set's policy is ${policy}` } : GOES
}

/** An Application as a cascading delete leaves it. */
export function withArgoCascade(app: KubeObject): KubeObject {
  return { ...app, metadata: { ...app.metadata, finalizers: [ARGO_FINALIZER] } }
}
