import { uniq } from 'es-toolkit/array'
import { mergeWith, omit } from 'es-toolkit/object'
import { isPlainObject } from 'es-toolkit/predicate'
import { patched } from '../../../base/merge-patch.js'
import { requireModelled } from '../../../diff/modelled.js'
import { selects } from '../../../model/label-selector.js'
import { ARGO_FINALIZER } from '../../../model/marks/argo.js'
import type { KubeObject } from '../../../model/objects.js'
import type { GitRevision } from '../../../model/source.js'
import { BrokenSource, Unrenderable } from '../../../render/errors.js'
import type { RenderTools } from '../../../render/tools.js'
import { documentsIn, type Tree } from '../../../render/tree.js'
import { revisionOf, type ApplicationSet, type SetGenerator } from '../application-set.js'
import type { Application } from '../application.js'
import { IN_CLUSTER, type KnownCluster } from '../known-clusters.js'
import { GENERATOR } from './fields.js'
import { normalized, parametersIn } from './git-generator.js'
import { flat, Templates, type Parameters } from './templates.js'

// Argo CD generates only through its server, and only for those who may create ApplicationSets. For everybody else
// the generators that need no credentials are worked out here, as in
// https://github.com/argoproj/argo-cd/tree/v3.4.3/applicationset/generators

/** What the generators of a set read. */
export interface GeneratorInputs {
  tools: RenderTools
  checkout: (git: GitRevision) => Promise<Tree>
  clusters: () => Promise<KnownCluster[]>
}

type Expansion = GeneratorInputs & { templates: Templates }

const KINDS = ['list', 'git', 'clusters', 'matrix', 'merge']

export async function generate(set: ApplicationSet, inputs: GeneratorInputs): Promise<KubeObject[]> {
  const { generators = [], template, templatePatch = '', syncPolicy } = set.spec ?? {}
  const templates = new Templates(inputs.tools, set)
  const all = await Promise.all(generators.map((it) => parametersOf(it, { ...inputs, templates })))
  const filled = await templates.fill({ app: template as Application, patch: templatePatch }, all.flat())
  return filled.map(({ app: { metadata, spec }, patch }) => {
    const byDefault = syncPolicy?.preserveResourcesOnDeletion ? undefined : [ARGO_FINALIZER]
    const finalizers = metadata.finalizers?.length ? metadata.finalizers : byDefault
    const app = withPatch({ metadata: { ...metadata, finalizers }, spec } as Application, patch)
    return {
      ...app,
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'Application',
      metadata: { ...app.metadata, namespace: set.metadata.namespace },
    }
  })
}

/** A strategic merge. An Application's only list that merges is that of its finalizers, and its project stays. */
function withPatch(app: Application, text: string): Application {
  const [patch] = documentsIn(text, 'its templatePatch') as (Partial<Application> | undefined)[]
  if (!patch) return app
  if (/\$(patch|retainKeys|setElementOrder|deleteFromPrimitiveList)/.test(text))
    throw new Unrenderable('its templatePatch has a directive')
  const { metadata, spec } = patched(app, patch) as Application
  const finalizers = metadata.finalizers && uniq([...metadata.finalizers, ...(app.metadata.finalizers ?? [])])
  return { ...app, metadata: { ...metadata, finalizers }, spec: { ...spec, project: app.spec.project } }
}

async function parametersOf(generator: SetGenerator, expansion: Expansion): Promise<Parameters[]> {
  const kinds = Object.keys(omit(generator, ['selector']))
  if (kinds.length !== 1 || !KINDS.includes(kinds[0] ?? ''))
    throw new Unrenderable(`it has the generator ${kinds.join(' with ')}`)
  requireModelled(generator, GENERATOR, 'a generator')
  const all = await unfiltered(generator, expansion)
  return all.filter((parameters) => selects(generator.selector, flat(parameters)))
}

async function unfiltered(generator: SetGenerator, expansion: Expansion): Promise<Parameters[]> {
  const { list, git, clusters, matrix, merge } = generator
  const { templates, checkout } = expansion
  if (list) return elementsOf(list, templates)
  if (git)
    return withValues(
      parametersIn(await checkout(revisionOf(git)), git, templates.isGo),
      git.values,
      templates,
    )
  if (clusters) return clustersOf(clusters, expansion)
  return matrix ? productOf(matrix.generators ?? [], expansion) : mergeOf(merge ?? {}, expansion)
}

function elementsOf(list: NonNullable<SetGenerator['list']>, { isGo }: Templates): Parameters[] {
  const given = (list.elements ?? []).map((element) => {
    if (isGo) return element
    const texts = [
      ...Object.values(omit(element, ['values'])),
      ...Object.values<unknown>({ ...(element.values as object) }),
    ]
    if (texts.some((it) => typeof it !== 'string'))
      throw new BrokenSource('an element of its list has a value that is not text, which takes goTemplate.')
    return flat(element)
  })
  const [more = []] = documentsIn(list.elementsYaml ?? '', 'its elementsYaml')
  if (!Array.isArray(more)) throw new BrokenSource('its elementsYaml is not a list.')
  return [...given, ...(more as Parameters[])]
}

async function clustersOf(
  { selector = {}, values, flatList }: NonNullable<SetGenerator['clusters']>,
  { clusters, templates }: Expansion,
): Promise<Parameters[]> {
  const chosen = (await clusters()).filter(({ metadata }) => selects(selector, metadata?.labels))
  const hasSelector = Object.keys({ ...selector.matchLabels, ...selector.matchExpressions }).length > 0
  const registered = chosen.filter(({ metadata }) => metadata)
  const lacksOwn = !hasSelector && !registered.some(({ server }) => server === IN_CLUSTER.server)
  const plain = [...registered, ...(lacksOwn ? [IN_CLUSTER] : [])]
    .map((cluster) => ({ ...cluster, nameNormalized: normalized(cluster.name) }))
    .map((cluster) => (templates.isGo ? cluster : flat(JSON.parse(JSON.stringify(cluster)) as object)))
  const all = await withValues(plain, values, templates)
  return flatList ? [{ clusters: all }] : all
}

async function withValues(
  all: Parameters[],
  values: Record<string, string> = {},
  templates: Templates,
): Promise<Parameters[]> {
  if (Object.keys(values).length === 0) return all
  const filled = await templates.fill({ values }, all)
  return filled.map((own, index) => ({ ...all[index], ...(templates.isGo ? own : flat(own)) }))
}

async function productOf(generators: SetGenerator[], expansion: Expansion): Promise<Parameters[]> {
  const [outer, inner, third] = generators
  if (!outer || !inner || third) throw new BrokenSource('a matrix takes exactly two generators.')
  const { templates } = expansion
  const firsts = await parametersOf(outer, expansion)
  // The `values` of these are filled in later, with that generator's own parameters.
  const inners = await templates.fill(inner, firsts, inner.list ? undefined : 'values')
  const combined = (first: Parameters, second: Parameters): Parameters => {
    if (templates.isGo) return overridden(second, first)
    const [a, b] = [flat(first), flat(second)]
    const clash = Object.keys(a).find((key) => key in b && a[key] !== b[key])
    if (clash) throw new BrokenSource(`both generators of its matrix give "${clash}", with different values.`)
    return { ...a, ...b }
  }
  const rows = firsts.map(async (first, index) =>
    (await parametersOf(inners[index] ?? inner, expansion)).map((second) => combined(first, second)),
  )
  return (await Promise.all(rows)).flat()
}

async function mergeOf(
  { generators = [], mergeKeys = [] }: NonNullable<SetGenerator['merge']>,
  expansion: Expansion,
): Promise<Parameters[]> {
  if (generators.length < 2 || mergeKeys.length === 0)
    throw new BrokenSource('a merge takes at least two generators, and "mergeKeys".')
  const keyed = generators.map(async (generator) => {
    const all = await parametersOf(generator, expansion)
    const byKey = new Map(all.map((it) => [JSON.stringify(mergeKeys.map((key) => it[key])), it]))
    if (byKey.size < all.length) throw new BrokenSource('a generator of its merge gives the same keys twice.')
    return byKey
  })
  const [base = [], ...overrides] = await Promise.all(keyed)
  return [...base].map(([key, parameters]) =>
    overrides.reduce((merged, override) => overridden(merged, override.get(key) ?? {}), parameters),
  )
}

/** Maps merge, and all else is replaced. */
function overridden(base: Parameters, override: Parameters): Parameters {
  return mergeWith(structuredClone(base), override, (old: unknown, now: unknown) =>
    isPlainObject(old) && isPlainObject(now) ? undefined : now,
  )
}
