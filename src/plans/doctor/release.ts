import { uniqBy } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import { count } from '../../base/text.js'
import { isNamespace } from '../../drivers/release/items.js'
import { loadItems } from '../../drivers/release/plan.js'
import { ReleaseRecord } from '../../drivers/release/record.js'
import type { Task } from '../../target/task.js'
import type { GitHubContext } from '../../forge/context.js'
import { tolerate } from '../../clients/http/api-error.js'
import { deploysOthers } from '../../model/kinds.js'
import { keyOf, type Ref } from '../../model/objects.js'
import { admitTo } from '../preview/admit.js'
import { previewOf } from '../preview/identity.js'
import type { Place } from './rights.js'
import type { Walk } from './targets.js'
import { MANIFESTS, PREVIEWS, PROOF, PRUNE, WATCHING } from './uses.js'

const NAMESPACE = { group: '', kind: 'Namespace', namespace: '' }
const RECORD = { group: '', kind: 'ConfigMap' }
const WRITE = ['get', 'create', 'patch']

/** Stands for one that is yet to come. */
const SOME_PULL_REQUEST = { number: 0, head: { sha: '0'.repeat(40), ref: 'branch' } }

/** Gives what was found. Without manifests, the objects are those that the release has now. */
export async function examineRelease(walk: Walk, task: Task): Promise<string> {
  const { request, target, cluster } = task
  const { read, write } = MANIFESTS
  const record = { ...RECORD, namespace: target.namespace }
  await walk.need([read], ['get'], record)
  await walk.need([write], [...WRITE, 'list'], record)
  await walk.need([PRUNE], ['delete'], record)
  await walk.need([WATCHING], ['watch'], record)

  const items = request.manifests.length > 0 ? await loadItems(task) : undefined
  const held = await ReleaseRecord.read(task).catch(items ? tolerate(403) : undefined)
  const objects = items?.map(({ ref, isHook }) => ({ ...ref, hook: isHook })) ?? held?.release?.objects
  if (!objects) throw new Refusal('it does not exist. Before the first apply, give "manifests".')
  for (const place of placesOf(objects)) {
    await walk.need([read], ['get'], place)
    await walk.need([write], WRITE, place)
  }
  for (const place of placesOf(objects.filter(({ hook }) => hook)))
    await walk.need([write], ['delete'], place)
  for (const place of placesOf(
    [...objects, ...(held?.release?.objects ?? [])].filter((it) => !isNamespace(it)),
  ))
    await walk.need([request.prune ? write : PRUNE], ['delete'], place)
  await walk.resources(objects, PROOF)

  const home = { ...NAMESPACE, name: target.namespace }
  const isAbsent = await cluster.get(home).then((it) => !it, tolerate(403))
  if (request.createNamespace && isAbsent !== false)
    await walk.need([write], isAbsent ? ['create'] : ['get'], NAMESPACE)
  if (isAbsent && !request.createNamespace && !objects.some((it) => keyOf(it) === keyOf(home)))
    throw new Refusal('its namespace does not exist. Create it, or set "create-namespace".')
  return `${count(objects.length, 'object')}, ${held?.release ? `at version ${held.release.version}` : 'with no record to read yet'}`
}

/** A preview's namespace does not exist beforehand, so what it holds needs rights in the whole cluster. */
export async function examinePreviews(walk: Walk, task: Task, context: GitHubContext): Promise<string> {
  const someday = {
    ...context,
    repository: context.repository ?? 'some/repository',
    pullRequest: SOME_PULL_REQUEST,
  }
  const { namespace, release: name, variables, images } = previewOf(task.request, someday, true)
  const request = { ...task.request, operation: 'preview', variables, images } as const
  const items = await loadItems({ ...task, request, target: { ...task.target, namespace, name } })
  items.forEach(admitTo(namespace))
  const refs = items.map(({ ref }) => (ref.namespace === namespace ? { ...ref, namespace: '' } : ref))
  for (const place of [NAMESPACE, { ...RECORD, namespace: '' }, ...placesOf(refs)]) {
    await walk.need([PREVIEWS], [...WRITE, 'list', 'delete'], place)
    await walk.need([WATCHING], ['watch'], place)
  }
  await walk.resources(
    refs.filter((ref) => !deploysOthers(ref)),
    PROOF,
  )
  return `${count(items.length, 'object')} for each pull request`
}

function placesOf(refs: readonly Ref[]): Place[] {
  return uniqBy(
    refs.map(({ group, kind, namespace }) => ({ group, kind, namespace })),
    (it) => JSON.stringify(it),
  )
}
