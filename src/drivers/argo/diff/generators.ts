import { basename, dirname } from 'node:path/posix'
import { flattenObject, mapValues } from 'es-toolkit/object'
import { isPlainObject } from 'es-toolkit/predicate'
import picomatch from 'picomatch'
import { globSync } from 'tinyglobby'
import type { KubeObject } from '../../../model/objects.js'
import type { GitRevision } from '../../../model/source.js'
import { Unrenderable } from '../../../render/errors.js'
import type { Tree } from '../../../render/tree.js'
import { revisionOf, type ApplicationSet, type GitGenerator, type SetGenerator } from '../application-set.js'

// Argo CD generates for nobody who may not create ApplicationSets. So the plain cases are worked out here, and
// trusted only if they give the Applications that it has made.

/** By their names in a template, such as `path.basename`. */
type Parameters = Record<string, unknown>
export type Checkout = (git: GitRevision) => Promise<Tree>

const PLACEHOLDER = /\{\{\s*(?:index \.path\.segments (\d+)|\.?([\w.[\]-]+))\s*\}\}|\{\{/g
const UNDERSTOOD = [
  'list.elements',
  'git.repoURL',
  'git.revision',
  'git.directories',
  'git.files',
  'git.requeueAfterSeconds',
  'matrix.generators',
]

export async function generate(
  { metadata, spec = {} }: ApplicationSet,
  checkout: Checkout,
): Promise<KubeObject[]> {
  if (spec.templatePatch) throw new Unrenderable('it has a templatePatch')
  const sets = await Promise.all(
    (spec.generators ?? []).map((generator) => parametersOf(generator, checkout)),
  )
  return sets.flat().map((parameters) => {
    const app = fill(spec.template, parameters) as KubeObject
    return {
      ...app,
      apiVersion: 'argoproj.io/v1alpha1',
      kind: 'Application',
      metadata: { ...app.metadata, namespace: metadata.namespace },
    }
  })
}

/** What a Git generator finds in a commit. */
export async function findingsOf(git: GitGenerator, checkout: Checkout): Promise<Parameters[]> {
  const tree = await checkout(revisionOf(git))
  const { directories, files = [] } = git
  const paths = globSync('**', {
    cwd: tree.root,
    onlyDirectories: Boolean(directories),
    dot: !directories,
    followSymbolicLinks: false,
  })
  // A star in a pattern of files also matches a slash. One in a pattern of folders never does.
  const options = { dot: true, bash: !directories, noglobstar: Boolean(directories) }
  const fits = (path: string, excludes: boolean): boolean =>
    (directories ?? files).some(
      (it) => Boolean(it.exclude) === excludes && picomatch.isMatch(path, it.path, options),
    )
  const found = paths
    .map((path) => path.replace(/\/$/, ''))
    .filter((path) => fits(path, false) && !fits(path, true))
    .sort()
  return found.flatMap((path): Parameters[] => {
    if (directories) return [aboutFolder(path)]
    const file = { 'path.filename': basename(path), 'path.filenameNormalized': normalized(basename(path)) }
    return tree
      .documents(tree.locate(path))
      .flat()
      .map((it) => ({ ...flattenObject(it as object), ...aboutFolder(dirname(path)), ...file }))
  })
}

async function parametersOf(generator: SetGenerator, checkout: Checkout): Promise<Parameters[]> {
  const settings = Object.entries(generator).flatMap(([kind, its]: [string, object]) => {
    const used = Object.entries(its ?? {}).filter(([, value]: [string, unknown]) =>
      /[^\s{}":,]/.test(
        Object.values(flattenObject({ value }))
          .filter((it) => typeof it !== 'object')
          .join(''),
      ),
    )
    return ['list', 'git', 'matrix'].includes(kind) ? used.map(([name]) => `${kind}.${name}`) : kind
  })
  const odd = settings.find((setting) => !UNDERSTOOD.includes(setting))
  if (odd) throw new Unrenderable(`it has the generator ${odd}`)
  if (generator.git) return findingsOf(generator.git, checkout)
  if (generator.list) return (generator.list.elements ?? []).map((element) => flattenObject(element))

  const [outer = {}, inner = {}] = generator.matrix?.generators ?? []
  const combine = async (own: Parameters): Promise<Parameters[]> =>
    (await parametersOf(fill(inner, own) as SetGenerator, checkout)).map((other) => ({ ...other, ...own }))
  return (await Promise.all((await parametersOf(outer, checkout)).map(combine))).flat()
}

function aboutFolder(path: string): Parameters {
  return {
    path,
    'path.path': path,
    'path.basename': basename(path),
    'path.basenameNormalized': normalized(basename(path)),
    ...Object.fromEntries(path.split('/').map((segment, index) => [`path[${index}]`, segment])),
  }
}

function normalized(name: string): string {
  return name
    .toLowerCase()
    .replace(/[^a-z0-9.-]/g, '-')
    .replace(/^[-.]+|[-.]+$/g, '')
}

function fill(value: unknown, parameters: Parameters): unknown {
  if (Array.isArray(value)) return value.map((item) => fill(item, parameters))
  if (isPlainObject(value)) return mapValues(value, (child) => fill(child, parameters))
  if (typeof value !== 'string') return value
  return value.replace(PLACEHOLDER, (_, segment?: string, name = segment && `path[${segment}]`) => {
    const given = parameters[String(name)]
    if (['string', 'number', 'boolean'].includes(typeof given)) return String(given)
    throw new Unrenderable(
      name ? `its template uses ${String(name)}, which has no value` : 'its template uses functions',
    )
  })
}
