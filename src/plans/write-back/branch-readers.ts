import { groupBy, maxBy, uniq } from 'es-toolkit/array'
import { isMatch } from 'es-toolkit/compat'
import { memoize } from 'es-toolkit/function'
import { ifRefused } from '../../base/errors.js'
import type { Branch } from '../../clients/git/repository.js'
import { tolerate } from '../../clients/http/api-error.js'
import type { Tips } from '../../edit/tips.js'
import { APPLICATION, APPLICATION_SET, deploysOthers, familyOf, isKind } from '../../model/kinds.js'
import {
  describe,
  identityOf,
  keyOf,
  keyOfAddress,
  kindOf,
  refOf,
  type KubeObject,
  type Ref,
} from '../../model/objects.js'
import { isSameRepository } from '../../model/revisions.js'
import type { BranchView, LiveObject, Reader } from '../../target/git-sources.js'
import type { Task } from '../../target/task.js'
import { addressIn } from '../../target/walk.js'
import { Declarations, type Declaration } from './declared.js'

export interface KnownReader extends Pick<Reader, 'reads' | 'render'> {
  label: string
  /** Absent for one that only the repository tells of. */
  id?: string
}

type LiveReader = Reader & KnownReader & { object: KubeObject }
type DeclaredReader = Reader & KnownReader & Declaration

export function idOf({ task, object }: LiveObject): string {
  return keyOfAddress(addressIn(task.cluster, refOf(object)))
}

/** The readers of one branch: among the live `objects`, and among what the branch itself declares. */
export async function readersOn(
  branch: Branch,
  task: Task,
  objects: readonly LiveObject[],
  targetIds: ReadonlySet<string>,
  tips: Tips,
): Promise<KnownReader[]> {
  const view = await viewOf(branch, tips)
  const readersOf = async ({ task, object }: LiveObject, lookup: BranchView['lookup']): Promise<Reader[]> =>
    (await task.drivers.ofController(kindOf(object))).readersOf(task, object, { ...view, lookup })
  const lookupIn = memoize(liveLookup, { getCacheKey: ({ cluster }) => cluster.id })
  const ofLive = async (it: LiveObject): Promise<LiveReader[]> =>
    (await readersOf(it, lookupIn(it.task))).map((reader) => ({
      ...reader,
      object: it.object,
      id: idOf(it),
      label: describe(reader.ref),
    }))
  const live = (await Promise.all(objects.map(ofLive))).flat()

  const repository = new Declarations(task.renderer, view.files, view.files.git, tips)
  const inManifests = await repository.inManifests()
  const ofOne = async ({ object, file }: Declaration): Promise<DeclaredReader[]> => {
    const lookup = declaredLookup(file, inManifests, lookupIn(task), view)
    // A manifest that lacks what its kind requires deploys nothing.
    const readers = await readersOf({ task, object }, lookup).catch((error: unknown) => {
      if (!(error instanceof TypeError)) throw error
      return []
    })
    return readers.map((it) => ({ ...it, object, file, label: `${describe(it.ref)} (declared in ${file})` }))
  }
  const ofDeclared = async (all: readonly Declaration[]): Promise<DeclaredReader[]> => {
    const placed = all
      .filter(({ object }) => deploysOthers(kindOf(object)))
      .map((it) => ({ ...it, object: inNamespace(it.object, live) }))
    return (await Promise.all((await withoutSeenSets(placed, live, task)).map(ofOne))).flat()
  }
  const plain = await ofDeclared(inManifests)
  const inCharts = await repository.inCharts([...live, ...withoutLive(plain, live)])
  const known = [...live, ...withoutLive([...plain, ...(await ofDeclared(inCharts))], live)]

  const built = new Set(known.flatMap(({ folders }) => folders))
  const targets = live.filter(({ id = '' }) => targetIds.has(id))
  const unclaimed = repository.kustomizations.filter(
    ({ folder, file }) => !built.has(folder) && !targets.some(({ reads }) => reads(file)),
  )
  const unused = uniq(targets.flatMap(({ folders }) => folders))
    .flatMap((folder) => repository.valuesFilesIn(folder))
    .filter(({ file }) => !known.some(({ reads }) => reads(file)))
  return [
    ...known,
    ...unclaimed.map((it) => ({ ...it, label: `The kustomization in ${it.folder}` })),
    ...unused.map((it) => ({ ...it, label: `The chart with ${it.file}` })),
  ]
}

async function viewOf(branch: Branch, tips: Tips): Promise<Omit<BranchView, 'lookup'>> {
  const { url } = branch.repository.remote
  const isDefault = (): Promise<boolean> =>
    tips.of({ url, revision: 'HEAD' }).then((head) => head.branch === branch, ifRefused(false))
  const names = [branch.name, `refs/heads/${branch.name}`]
  return {
    files: await tips.checkout({ url, revision: branch.name }),
    at: { url, revision: tips.ofBranch(branch) },
    urlOf: (other) => (isSameRepository(other, url) ? url : other),
    isFollowedBy: async ({ url: other, revision }) =>
      isSameRepository(other, url) && (revision === 'HEAD' ? isDefault() : names.includes(revision)),
  }
}

function liveLookup({ cluster }: Task): BranchView['lookup'] {
  return memoize((ref: Ref) => cluster.get(ref).catch(tolerate(403)), { getCacheKey: keyOf })
}

/** Of namesakes, the source that is declared nearest. One that is neither declared nor live is taken to be this branch. */
function declaredLookup(
  file: string,
  all: readonly Declaration[],
  live: BranchView['lookup'],
  { files }: Pick<BranchView, 'files'>,
): BranchView['lookup'] {
  return async (ref) => {
    if (ref.kind !== 'GitRepository') return undefined
    const namesakes = all.filter(
      ({ object: { kind, metadata } }) =>
        kind === ref.kind &&
        metadata.name === ref.name &&
        (metadata.namespace ?? ref.namespace) === ref.namespace,
    )
    const nearest = maxBy(namesakes, (it) =>
      `${it.file}\0`.split('').findIndex((letter, at) => letter !== file[at]),
    )
    const spec = { url: files.git.url, ref: { branch: files.git.revision } }
    return (
      nearest?.object ??
      (await live(ref)) ?? { apiVersion: `${ref.group}/v1`, kind: ref.kind, metadata: ref, spec }
    )
  }
}

/** What applies a manifest may give it its namespace. */
function inNamespace(object: KubeObject, live: readonly Reader[]): KubeObject {
  const ref = refOf(object)
  const namesake = live.find((it) => isKind(it.ref, ref) && it.ref.name === ref.name)?.ref.namespace
  const namespace = ref.namespace || (namesake ?? (familyOf(ref) === 'argo' ? 'argocd' : 'flux-system'))
  return { ...object, metadata: { ...object.metadata, namespace } }
}

/** A set's own manifest adds nothing where the step has seen each of its Applications. That of a namesake still does. */
async function withoutSeenSets(
  all: readonly Declaration[],
  live: readonly Reader[],
  task: Task,
): Promise<Declaration[]> {
  const names = new Set(live.filter(({ ref }) => isKind(ref, APPLICATION)).map(({ ref }) => ref.name))
  const sets = all.filter(({ object }) => isKind(kindOf(object), APPLICATION_SET))
  const seenAmong = async (namesakes: Declaration[]): Promise<Declaration | undefined> => {
    const [ref] = namesakes.map(({ object }) => identityOf(refOf(object))) as [Ref]
    const set = await (await task.drivers.ofController(ref)).read(task.beside(ref)).catch(tolerate(403))
    if (!set?.resources.every(({ name }) => names.has(name))) return undefined
    return namesakes.find(({ object }) => hasSpecOf(set.object, object)) ?? namesakes[0]
  }
  const seen = await Promise.all(
    Object.values(groupBy(sets, ({ object }) => keyOf(refOf(object)))).map(seenAmong),
  )
  return all.filter((it) => !seen.includes(it))
}

function hasSpecOf(live: KubeObject, declared: KubeObject): boolean {
  return isMatch(live.spec as object, declared.spec as object)
}

/** Each live reader accounts for one declaration. A second one of that name is another cluster's. */
function withoutLive(declared: readonly DeclaredReader[], live: readonly LiveReader[]): DeclaredReader[] {
  const left = new Set(declared)
  for (const { ref, scope, object } of live) {
    const likeness = (it: DeclaredReader): number =>
      4 * Number(it.scope === scope) +
      2 * Number(live.some(({ reads }) => reads(it.file))) +
      Number(hasSpecOf(object, it.object))
    const own = maxBy(
      [...left].filter((it) => it.ref.name === ref.name && keyOf(it.ref) === keyOf(ref)),
      likeness,
    )
    if (own && likeness(own) > 1) left.delete(own)
  }
  return [...left]
}
