import { mapValues, omit } from 'es-toolkit/object'
import { isPlainObject } from 'es-toolkit/predicate'
import { KUSTOMIZATION } from '../model/kinds.js'
import { TRACKING_ID } from '../model/marks/argo.js'
import { ownerLabelsOf } from '../model/marks/flux.js'
import { groupKind, keyOf, kindOf, refOf, type Kind, type KubeObject } from '../model/objects.js'
import { DOUBT, type Doubted } from '../render/output.js'

/** Objects by their key. */
export type ManifestSet = ReadonlyMap<string, KubeObject>

type Secret = KubeObject & { data?: unknown; stringData?: unknown; sops?: unknown }
type Definition = KubeObject<{ group?: string; scope?: string; names?: { kind?: string } }>

/** For when there is no cluster to ask. */
const CLUSTER_SCOPED =
  /^(Cluster[A-Z]\w+|(Storage|Ingress|Priority|Runtime|Gateway)Class|Namespace|PersistentVolume|CustomResourceDefinition|APIService|CSIDriver|\w+WebhookConfiguration|\w+AdmissionPolicy(Binding)?)$/
/** How the controllers mark what is theirs. */
const OWNER_LABELS = ownerLabelsOf(KUSTOMIZATION)
const OWNER_ANNOTATIONS = [TRACKING_ID, 'argocd.argoproj.io/installation-id']

/** Puts rendered objects in the form and the namespace that the cluster would. Of two namesakes the later wins. */
export async function manifestSetOf(
  objects: readonly KubeObject[],
  namespace: string,
  isNamespaced: (kind: Kind) => Promise<boolean | undefined>,
): Promise<ManifestSet> {
  const defined = new Map(
    (objects as Definition[])
      .filter(({ kind }) => kind === 'CustomResourceDefinition')
      .map(({ spec }) => [
        groupKind({ group: spec?.group ?? '', kind: spec?.names?.kind ?? '' }),
        spec?.scope !== 'Cluster',
      ]),
  )
  const place = async (object: KubeObject): Promise<[string, KubeObject]> => {
    const { group, kind } = kindOf(object)
    const hasNamespace =
      (await isNamespaced({ group, kind })) ??
      defined.get(groupKind({ group, kind })) ??
      !CLUSTER_SCOPED.test(kind)
    const { name, generateName = '', namespace: own } = object.metadata
    const metadata = {
      ...object.metadata,
      name: name || generateName,
      namespace: hasNamespace ? own || namespace : undefined,
    }
    const placed = withoutNulls({ ...withEncodedData(object), metadata, status: undefined }) as KubeObject
    return [keyOf(refOf(placed)), placed]
  }
  return new Map(await Promise.all(objects.map(place)))
}

/** For showing: these would make the same change look different in each target. */
export function withoutMarks(object: KubeObject): KubeObject {
  const without = (
    map: Record<string, string> | undefined,
    keys: string[],
  ): Record<string, string> | undefined => {
    const rest = omit(map ?? {}, keys)
    return Object.keys(rest).length > 0 ? rest : undefined
  }
  const { labels, annotations } = object.metadata
  const metadata = {
    ...object.metadata,
    labels: without(labels, OWNER_LABELS),
    annotations: without(annotations, OWNER_ANNOTATIONS),
  }
  return withoutNulls({ ...object, metadata, sops: undefined }) as KubeObject
}

/** Its values are not those that the cluster gets, so it can be compared only with its own kind. */
export function isEncrypted(object: KubeObject): boolean {
  return (
    (object as Secret).sops !== undefined ||
    (object.kind === 'Secret' && /"(ENC\[|RU5DW)/.test(JSON.stringify((object as Secret).data ?? '')))
  )
}

/** Why the controller may render the object otherwise than this run has. */
export function doubtAbout(object: KubeObject): string | undefined {
  return (object as Doubted)[DOUBT]
}

/** argocd-server puts plus signs in the place of a Secret's values. */
export function isMasked(object: KubeObject): boolean {
  return (
    object.kind === 'Secret' &&
    Object.values((object as Secret).data ?? {}).some((value) => /^\+{8,}$/.test(String(value)))
  )
}

function withEncodedData(object: Secret): Secret {
  const { kind, data, stringData } = object
  if (kind !== 'Secret' || !isPlainObject(stringData)) return object
  const encoded = mapValues(stringData, (value) => Buffer.from(String(value ?? '')).toString('base64'))
  return { ...object, data: { ...(isPlainObject(data) && data), ...encoded }, stringData: undefined }
}

/** An empty template leaves `key: null`, which is no field. In Helm's values it takes a default away. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls)
  if (!isPlainObject(value)) return value
  const entries = Object.entries<unknown>(value).filter(([, child]) => child !== null && child !== undefined)
  return Object.fromEntries(
    entries.map(([key, child]) => [key, /^values(Object)?$/.test(key) ? child : withoutNulls(child)]),
  )
}
