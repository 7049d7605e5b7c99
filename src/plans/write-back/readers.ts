import { compact, uniq, uniqBy } from 'es-toolkit/array'
import { memoize } from 'es-toolkit/function'
import type { Branch } from '../../clients/git/repository.js'
import { hasStatus } from '../../clients/http/api-error.js'
import { NotServed } from '../../clients/kube/discovery.js'
import type { Sharing } from '../../edit/files.js'
import type { Tips } from '../../edit/tips.js'
import { APPLICATION, familyOf, HELM_RELEASE, KUSTOMIZATION } from '../../model/kinds.js'
import { refOf, type Kind } from '../../model/objects.js'
import type { EditRequest, GitSources, LiveObject } from '../../target/git-sources.js'
import type { Task } from '../../target/task.js'
import { whyUnreachable } from '../selection/places.js'
import { idOf, readersOn, type KnownReader } from './branch-readers.js'

/**
 * Who deploys from the files of the targets' branches: as the controllers list them, and as the repository declares
 * them, since a token often sees only its own target. The targets are among them.
 */
export class Readers {
  private constructor(
    private readonly byBranch: ReadonlyMap<Branch, (file: string) => KnownReader[]>,
    private readonly targetIds: ReadonlySet<string | undefined>,
  ) {}

  static async find(task: Task, targets: readonly GitSources[], tips: Tips): Promise<Readers> {
    const own = targets.flatMap(({ objects }) => objects)
    const homes = await Promise.all(targets.flatMap(({ homes }) => homes.map((git) => tips.of(git))))
    const listed = await Promise.all((await placesToList(task, own)).map((it) => listIn(it, own)))
    const live = uniqBy([...own, ...listed.flat()], idOf)
    const ids = new Set(own.map(idOf))
    const finding = uniq(compact(homes.map(({ branch }) => branch))).map(async (branch) => {
      const all = await readersOn(branch, own[0]?.task ?? task, live, ids, tips)
      return [branch, memoize((file: string) => all.filter(({ reads }) => reads(file)))] as const
    })
    return new Readers(new Map(await Promise.all(finding)), ids)
  }

  of(branch: Branch | undefined, file: string): KnownReader[] {
    return (branch && this.byBranch.get(branch)?.(file)) ?? []
  }

  sharingFor({ objects }: GitSources): EditRequest['sharingOf'] {
    const own: (string | undefined)[] = objects.map(idOf)
    return ({ branch }, file): Sharing => {
      const others = this.of(branch, file).filter(({ id }) => !own.includes(id))
      if (others.length === 0) return 'nobody'
      return others.every(({ id }) => this.targetIds.has(id)) ? 'other targets' : 'others'
    }
  }
}

/** Those of these targets, and each other place of the step that answers: a later wave may read the same file there. */
async function placesToList(task: Task, own: readonly LiveObject[]): Promise<Task[]> {
  const sure = own.map((it) => it.task)
  const others = task.places.map((place) => task.beside({ ...task.target, place }))
  const asking = uniqBy([...sure, ...others], ({ cluster }) => cluster.id).map(async (it) =>
    sure.includes(it) || !(await whyUnreachable(it)) ? it : undefined,
  )
  return compact(await Promise.all(asking))
}

/** All that the credentials may list: in every namespace, or else in those of the targets. */
async function listIn(task: Task, own: readonly LiveObject[]): Promise<LiveObject[]> {
  const list = async (kind: Kind, namespace: string): Promise<LiveObject[] | undefined> => {
    try {
      const found = await (await task.drivers.ofController(kind)).list(task, { ...kind, namespace })
      return found
        .filter(({ object }) => !object.metadata.deletionTimestamp)
        .map(({ object }) => ({ task, object }))
    } catch (error) {
      if (!hasStatus(error, 403) && !(error instanceof NotServed)) throw error
      return error instanceof NotServed ? [] : undefined
    }
  }
  const ofKind = async (kind: Kind): Promise<LiveObject[]> => {
    const refs = own.map(({ object }) => refOf(object)).filter((it) => familyOf(it) === familyOf(kind))
    const inEach = (): Promise<(LiveObject[] | undefined)[]> =>
      Promise.all(uniq(refs.map(({ namespace }) => namespace)).map((it) => list(kind, it)))
    return (await list(kind, '')) ?? compact(await inEach()).flat()
  }
  return (await Promise.all([APPLICATION, KUSTOMIZATION, HELM_RELEASE].map(ofKind))).flat()
}
