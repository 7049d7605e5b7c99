import { Refusal } from '../../base/errors.js'
import { count } from '../../base/text.js'
import { tolerate } from '../../clients/http/api-error.js'
import { clusterReader } from '../../health/cluster-reader.js'
import { imagesOf } from '../../model/images.js'
import { NAMESPACE } from '../../model/kinds.js'
import { keyOf, type Ref } from '../../model/objects.js'
import type { Intent } from '../../model/request.js'
import { ClusterNeeds, scopesOf, type Needs } from '../../target/needs.js'
import type { Target } from '../../target/target.js'
import type { Task, Reach } from '../../target/task.js'
import { MANIFESTS, PREVIEWS, PROOF, PRUNE, WATCHING } from '../../target/uses.js'
import { addressIn, childEdges, placementIn } from '../../target/walk.js'
import { isNamespace, type Item } from './items.js'
import type { Wait } from '../../verdict/prove.js'
import { withOptions, type ReleaseTask } from './options.js'
import { loadItems } from './plan.js'
import { ReleaseRecord } from './record.js'

const RECORD = { group: '', kind: 'ConfigMap' }
const WRITE = ['get', 'create', 'patch']

type Tracked = Ref & { hook?: unknown }

/** With manifests in the intent, the release as they would make it. Otherwise as its record has it. */
export async function readRelease(given: Task, intent: Intent | undefined): Promise<Target | undefined> {
  const task = withOptions(given, intent?.is === 'apply' ? intent : {})
  const items = task.options.manifests.length > 0 ? await loadItems(task) : undefined
  const release = (await ReleaseRecord.read(task).catch(items ? tolerate(403) : undefined))?.release
  const resources = items?.map(({ ref, isHook }) => ({ ...ref, hook: isHook })) ?? release?.objects
  if (!resources) return undefined
  return {
    address: addressIn(task.cluster, task.target),
    resources,
    reader: clusterReader(task.cluster),
    edges: () => Promise.resolve(childEdges(placementIn(task.cluster), resources)),
    declaredImages: () => Promise.resolve(items?.flatMap(({ object }) => imagesOf(object))),
    async needs(needs) {
      await needsOfObjects(task, new ClusterNeeds(needs, task), resources, release?.objects ?? [])
      const state = release ? `at version ${release.version}` : 'with no record to read yet'
      return `${count(resources.length, 'object')}, ${state}`
    },
  }
}

export async function needsOfRecord(task: Reach & Wait, needs: Needs): Promise<void> {
  const [here, record] = [new ClusterNeeds(needs, task), { ...RECORD, namespace: task.target.namespace }]
  await here.to([MANIFESTS.read], ['get'], record)
  await here.to([MANIFESTS.write], [...WRITE, 'list'], record)
  await here.to([PRUNE], ['delete'], record)
  await here.to([WATCHING], ['watch'], record)
}

async function needsOfObjects(
  { options, cluster, target }: ReleaseTask,
  here: ClusterNeeds,
  objects: readonly Tracked[],
  recorded: readonly Tracked[],
): Promise<void> {
  const { read, write } = MANIFESTS
  for (const scope of scopesOf(objects)) {
    await here.to([read], ['get'], scope)
    await here.to([write], WRITE, scope)
  }
  for (const scope of scopesOf(objects.filter(({ hook }) => hook))) await here.to([write], ['delete'], scope)
  for (const scope of scopesOf([...objects, ...recorded].filter((it) => !isNamespace(it))))
    await here.to([options.prune ? write : PRUNE], ['delete'], scope)
  await here.toJudge(objects, PROOF)

  const namespaces = { ...NAMESPACE, namespace: '' }
  const home = { ...namespaces, name: target.namespace }
  const isAbsent = await cluster.get(home).then((it) => !it, tolerate(403))
  if (options.createNamespace && isAbsent !== false)
    await here.to([write], isAbsent ? ['create'] : ['get'], namespaces)
  if (isAbsent && !options.createNamespace && !objects.some((it) => keyOf(it) === keyOf(home)))
    throw new Refusal('its namespace does not exist. Create it, or set "create-namespace".')
}

/** A preview's namespace does not exist beforehand, so what it holds needs rights in the whole cluster. */
export async function needsOfPreviews(
  task: Reach & Wait,
  needs: Needs,
  items: readonly Item[],
): Promise<void> {
  const here = new ClusterNeeds(needs, task)
  const refs = items.map(({ ref }) =>
    ref.namespace === task.target.namespace ? { ...ref, namespace: '' } : ref,
  )
  for (const scope of [{ ...NAMESPACE, namespace: '' }, { ...RECORD, namespace: '' }, ...scopesOf(refs)]) {
    await here.to([PREVIEWS], [...WRITE, 'list', 'delete'], scope)
    await here.to([WATCHING], ['watch'], scope)
  }
  await here.toJudge(refs, PROOF)
}
