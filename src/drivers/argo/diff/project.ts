import { compact, uniq } from 'es-toolkit/array'
import { messageOf, Refusal } from '../../../base/errors.js'
import { tolerate } from '../../../clients/http/api-error.js'
import type { DiffSides } from '../../../diff/sides.js'
import { ARGO_SECRET_TYPE } from '../../../model/marks/argo.js'
import { describe, refOf, type KubeObject, type Ref } from '../../../model/objects.js'
import { BrokenSource } from '../../../render/errors.js'
import type { DiffQuery } from '../../../target/change.js'
import { controllerNamespaceOf, type Application } from '../application.js'
import { PROJECT, projectsOf } from '../projects.js'
import { declaredSourcesOf } from '../source.js'
import {
  objectionToKind,
  objectionToPlace,
  objectionToRepository,
  type Objection,
  type Permits,
} from './permits.js'

type Settings = KubeObject & { data?: Record<string, string> }

interface Need {
  what: string
  objection: (permits: Permits[]) => Objection
  /** The type of Secret that permits it too, if that is scoped to the project. */
  scoped?: 'repository' | 'cluster'
}

/** Throws if the Application's project is sure to refuse the proposal, and gives a doubt if it may. */
export async function doubtAboutProject(
  query: DiffQuery,
  sides: Pick<DiffSides, 'after' | 'listed' | 'rules'>,
  globalProjects = '',
): Promise<string | undefined> {
  const [live, app] = [query.live, query.proposed] as (Application | undefined)[]
  if (!app) return undefined
  const [name, namespace] = [app.spec.project || 'default', controllerNamespaceOf(live ?? app)]
  const accepted = live && live.spec.project === app.spec.project && isAccepted(live) ? live : undefined
  const needs = needsOf(app, accepted, sides)
  const permitsBy = async (lookup: DiffQuery['readLive']): Promise<Permits[] | undefined> => {
    const projects = await projectsOf(app, globalProjects, (it) =>
      lookup({ ...PROJECT, namespace, name: it }),
    )
    return projects[0] && projects.map((it) => it?.spec ?? {})
  }
  const unmetBy = (permits: Permits[]): Need[] => needs.filter((it) => it.objection(permits))
  const isUnmet = async (): Promise<boolean> => {
    const permits = await permitsBy(query.readLive)
    // Argo CD makes the default project by itself.
    return permits ? unmetBy(permits).length > 0 : name !== 'default'
  }
  if (needs.length === 0 || !(await isUnmet().catch(tolerate(403)))) return undefined

  const ref = { group: '', kind: 'ConfigMap', namespace, name: 'argocd-cm' }
  const settings = await query.readLive(ref).then((it) => it ?? 'absent', tolerate(403))
  // A new Application outside of Argo CD's namespace does not tell where its project is.
  if (settings === 'absent' || (!settings && !live && namespace !== 'argocd')) return undefined
  // The same proposal may bring the project, or widen it.
  const permits = await permitsBy(query.readProposed).catch((error: unknown) => {
    if (!(error instanceof Refusal)) throw error
    return messageOf(error)
  })
  if (typeof permits === 'string') return `its project ${name} does not permit it yet, and ${permits}`
  if (!permits) return `its project ${name} does not exist, and nothing that was compared brings it.`

  const doubts: string[] = []
  for (const { what, objection, scoped } of unmetBy(permits)) {
    const refusal = `its project ${name} does not permit ${what}`
    if (objection(permits) === 'denied') throw new BrokenSource(`${refusal}.`)
    const more = scoped ? await scopedTo(query, { ...PROJECT, namespace, name }, scoped) : []
    if (more && !objection([...permits, ...more])) continue
    if (more && settings) throw new BrokenSource(`${refusal}.`)
    doubts.push(
      `${refusal}, unless a ${more ? 'global project' : `project-scoped ${scoped}`} does, which cannot be read.`,
    )
  }
  return doubts[0]
}

function isAccepted({ status }: Application): boolean {
  return ['Synced', 'OutOfSync'].includes(status?.sync?.status ?? '')
}

/** What Argo CD has accepted already is left out, since the step may not see all that permits it. */
function needsOf(
  app: Application,
  accepted: Application | undefined,
  { after, listed, rules }: Pick<DiffSides, 'after' | 'listed' | 'rules'>,
): Need[] {
  const { destination } = app.spec
  const refs = [...after]
    .filter(
      ([key, object]) => rules.hookOf(object) !== '' && !(accepted && listed.get(key)?.state === 'synced'),
    )
    .map(([, object]) => refOf(object))
  const urlsOf = (it: Application | undefined): string[] =>
    it ? declaredSourcesOf(it).map(({ repoURL }) => repoURL) : []
  const known = [...listed.values()].filter(({ state }) => state === 'synced').map(({ ref }) => ref.namespace)
  const isKnown = (it: string): boolean =>
    accepted !== undefined && [accepted.spec.destination.namespace ?? '', ...compact(known)].includes(it)
  const namespaces = uniq([destination.namespace ?? '', ...compact(refs.map((it) => it.namespace))])
  return [
    ...urlsOf(app)
      .filter((url) => !urlsOf(accepted).includes(url))
      .map((url): Need => ({
        what: `the repository ${url}`,
        objection: (it) => objectionToRepository(it, url),
        scoped: 'repository',
      })),
    ...namespaces
      .filter((it) => !isKnown(it))
      .map((namespace): Need => ({
        what: `the namespace "${namespace}" in ${destination.server ?? destination.name}`,
        objection: (it) => objectionToPlace(it, { ...destination, namespace }),
        scoped: 'cluster',
      })),
    ...refs.map((ref): Need => ({ what: describe(ref), objection: (it) => objectionToKind(it, ref) })),
  ]
}

/** Undefined if Argo CD's Secrets may not be listed. */
async function scopedTo(
  { task }: DiffQuery,
  { namespace, name }: Ref,
  type: string,
): Promise<Permits[] | undefined> {
  const scope = { group: '', kind: 'Secret', namespace, labelSelector: `${ARGO_SECRET_TYPE}=${type}` }
  const secrets = await task.cluster.list<Settings>(scope).catch(tolerate(403))
  return secrets?.map(({ data = {} }) => {
    const text = (key: string): string => Buffer.from(data[key] ?? '', 'base64').toString()
    if (text('project') !== name) return {}
    const destinations = (text('namespaces') || '*')
      .split(',')
      .map((it) => ({ server: text('server').replace(/\/+$/, ''), namespace: it.trim() }))
    return type === 'cluster' ? { destinations } : { sourceRepos: [text('url')] }
  })
}
