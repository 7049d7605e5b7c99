import { differenceBy, partition } from 'es-toolkit/array'
import { groupKind, kindOf, type KubeObject } from '../../../model/objects.js'
import { conditionSigns } from './conditions.js'
import { stateSigns } from './fields.js'
import { fieldsOf, isBehind, listOf, textOf, type Fields, type Sign } from './sign.js'
import { phraseOf, tellsOfWork } from './vocabulary.js'

/** Undefined leaves the object to the conventions. */
type Reader = (status: Fields, object: KubeObject) => Sign[] | undefined

/** Kinds whose status the conventions would misread. */
const READERS: [RegExp, Reader][] = [
  [/^gateway\.networking\.k8s\.io\/\w+Route$/, routeSigns],
  [/^(gateway|gloo)\.solo\.io\//, glooSigns],
  [/^minio\.min\.io\/Tenant$/, tenantSigns],
  [/^operators\.coreos\.com\/Subscription$/, subscriptionSigns],
  [/^promoter\.argoproj\.io\/\w*CommitStatus$/, gateSigns],
]

/** Kinds whose controller always reports. Many others have a status that nothing ever fills. */
const ALWAYS_REPORT = [
  /^apps\.kruise\.io\/(CloneSet|DaemonSet|StatefulSet)$/,
  /^argoproj\.io\/(AnalysisRun|Experiment)$/,
  /^cert-manager\.io\//,
  /^clickhouse(-keeper)?\.altinity\.com\/\w+Installation$/,
  /^external-secrets\.io\/\w+Secret$/,
  /^gateway\.networking\.k8s\.io\/(Gateway|GatewayClass|\w+Route)$/,
  /^(gateway|gloo)\.solo\.io\//,
  /^(beat|elasticsearch|kibana|logstash)\.k8s\.elastic\.co\//,
  /^kafka\.strimzi\.io\/Kafka(Bridge|Connect|Connector|MirrorMaker2|Topic|User)?$/,
  /^keda\.sh\/Scaled(Job|Object)$/,
  /^operators\.coreos\.com\/Subscription$/,
  /^pkg\.crossplane\.io\/(Configuration|Function|Provider)$/,
  /^promoter\.argoproj\.io\/(?!ControllerConfiguration)/,
  /^rabbitmq\.com\//,
  /^snapshot\.storage\.k8s\.io\/VolumeSnapshot(Content)?$/,
]

export function knownSigns(object: KubeObject): Sign[] | undefined {
  const kind = groupKind(kindOf(object))
  return READERS.find(([pattern]) => pattern.test(kind))?.[1](fieldsOf(object.status), object)
}

export function alwaysReports(object: KubeObject): boolean {
  // Every managed resource of Crossplane has this field, whatever its provider's group.
  const isManaged = 'forProvider' in fieldsOf(object.spec)
  return isManaged || ALWAYS_REPORT.some((pattern) => pattern.test(groupKind(kindOf(object))))
}

/** A controller can leave its word on an earlier generation beside that on this one, for the same Gateway. */
function routeSigns(status: Fields, { metadata: { generation } }: KubeObject): Sign[] {
  const gatewayOf = ({ parentRef }: Fields): unknown => fieldsOf(parentRef).name
  const [old, current] = partition(listOf(status.parents), ({ conditions }) =>
    listOf(conditions).some(({ observedGeneration }) => isBehind(observedGeneration, generation)),
  )
  return conditionSigns({ parents: [...current, ...differenceBy(old, current, gatewayOf)] }, generation)
}

/** Older versions write the state's number. */
function glooSigns(status: Fields, { kind }: KubeObject): Sign[] | undefined {
  if (typeof status.state !== 'number') return undefined
  return stateSigns({ ...status, state: ['Pending', 'Accepted', 'Rejected', 'Warning'][status.state] }, kind)
}

/** The state is a sentence, and all that are not about work are complaints. */
function tenantSigns({ currentState }: Fields): Sign[] {
  const text = textOf(currentState)
  if (text === 'Initialized') return [{ tone: 'good', text }]
  return [
    { tone: !text || tellsOfWork(phraseOf(text)) ? 'busy' : 'bad', text: text || 'it has no state yet' },
  ]
}

/** An upgrade that awaits approval is what `installPlanApproval: Manual` asks for, once a version is installed. */
function subscriptionSigns(status: Fields, { metadata }: KubeObject): Sign[] {
  const installed = textOf(status.installedCSV)
  const conditions = listOf(status.conditions).filter(
    ({ reason }) => !installed || reason !== 'RequiresApproval',
  )
  const signs = conditionSigns({ conditions }, metadata.generation)
  return installed ? [...signs, { tone: 'good', text: `${installed} is installed` }] : signs
}

/** The phase of a plain CommitStatus is what it publishes. The others are gates, with a phase for each environment. */
function gateSigns(status: Fields, { kind, metadata }: KubeObject): Sign[] {
  const ready = conditionSigns({ conditions: status.conditions }, metadata.generation)
  if (ready.length === 0) return []
  return [...ready, ...listOf(status.environments).flatMap((environment) => stateSigns(environment, kind))]
}
