import { mkdirSync, renameSync, rmSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { groupBy, xor } from 'es-toolkit/array'
import { create } from 'tar'
import { APPLICATION } from '../../src/model/kinds.js'
import { refOf, type KubeObject, type Ref } from '../../src/model/objects.js'
import type { TargetReport } from '../../src/model/report.js'
import { application, gitRepository, kustomization, namespace } from '../fixtures.js'
import { writeFiles } from '../repository.js'
import type { Inputs, StepResult } from '../runner.js'
import type { Scene } from '../scene.js'
import { touchesFiles, type Case } from './cases.js'
import { settle } from './controllers.js'
import { judge, type Judgement, type Outcome, type Snapshot } from './judge.js'
import { build, type Built } from './layouts.js'
import { clustersOf } from './sets.js'

export interface Trial {
  case: Case
  /** Why its first state could not be deployed. It then has no answers. */
  unworkable?: string
  /** The controller's error about the change. */
  refusal?: string
  /** With a kubeconfig and then, for Argo CD, through its server. */
  answers: { way: string; target: TargetReport; judgement: Judgement }[]
}

interface Placed {
  given: Case
  name: string
  target: Ref
  states: [Built, Built]
}

const KINDS = [
  ...['ConfigMap', 'Secret', 'Service', 'PersistentVolumeClaim'].map((kind) => ({ group: '', kind })),
  ...['Deployment', 'StatefulSet'].map((kind) => ({ group: 'apps', kind })),
  { group: 'batch', kind: 'Job' },
]

/**
 * Deploys the cases side by side, in one repository and under one parent for each engine. One commit then makes all
 * their changes, and is compared, merged and deployed.
 */
export async function runTrials(scene: Scene, cases: readonly Case[]): Promise<Trial[]> {
  const all = cases.map((given, index) => place(scene, given, `${scene.name}-${index}`))
  const parents = parentsOf(scene, all)
  const clusters = cases.some((it) => [...it.setup, ...it.change].includes('clusters'))
    ? clustersOf(scene.name, scene.lab.server)
    : []
  const first = await commit(scene, all, 0)
  await scene.apply(...all.map(({ name }) => namespace(name)), ...clusters, ...parents)
  const unworkable = await deploy(scene, parents, all, first)
  const placed = all.filter((_, index) => !unworkable[index])

  await scene.repo.git('checkout', '--quiet', '-B', 'proposal')
  const revision = await commit(scene, all, 1)
  await scene.repo.git('checkout', '--quiet', 'main')
  const before = await snapshotsOf(scene, placed)
  const diff = async (
    way: string,
    own: Placed[],
    inputs: Inputs,
  ): Promise<{ way: string; step?: StepResult }> => {
    const targets = own.map(({ target }) => `${target.kind}/${target.namespace}/${target.name}`).join('\n')
    return {
      way,
      step: targets
        ? await scene.run({ operation: 'diff', targets, revision, timeout: '10m', ...inputs })
        : undefined,
    }
  }
  const steps = await Promise.all([
    diff('kubeconfig', placed, {}),
    diff('server', placed.filter(isArgo), scene.viaServer()),
  ])

  await scene.repo.git('merge', '--quiet', '--ff-only', 'proposal')
  const errors = await deploy(scene, parents, placed, revision)
  const after = await snapshotsOf(scene, placed)
  // Argo CD would go on comparing them, at the cost of all later trials.
  for (const ref of [...parents.map(refOf), ...clusters.map(refOf), ...all.map(({ target }) => target)])
    if (ref.namespace === 'argocd') await scene.cluster.delete(ref, { propagation: 'Background' })

  return all.map((own, index) => {
    const at = placed.indexOf(own)
    if (at < 0) return { case: own.given, unworkable: unworkable[index], answers: [] }
    const outcome = { before: before[at], after: after[at], error: errors[at] } as Outcome
    const answers = steps.slice(0, isArgo(own) ? 2 : 1).map(({ way, step }) => {
      const target = step?.report.targets.find(({ name }) => name === own.name)
      if (!target) throw new Error(`The diff has no target ${own.name}:\n${step?.log}`)
      return { way, target, judgement: judge(target, outcome) }
    })
    return { case: own.given, refusal: outcome.error, answers }
  })
}

function isArgo({ given }: Placed): boolean {
  return given.layout.startsWith('argo')
}

function place(scene: Scene, given: Case, name: string): Placed {
  const stateWith = (features: string[], version: string): Built =>
    build(given.layout, {
      name,
      url: scene.repo.url,
      scene: scene.name,
      has: (it) => features.includes(it),
      version,
      charts: `${scene.lab.files.url}/charts/${name}`,
    })
  const isRaised = touchesFiles(given) && !given.setup.includes('sameVersion')
  const first = stateWith(given.setup, '1.0.0')
  const second = stateWith(xor(given.setup, given.change), isRaised ? '1.0.1' : '1.0.0')
  if (first.published) publish(scene, name, isRaised ? [first, second] : [first])
  return { given, name, target: refOf(first.objects[0]), states: [first, second] }
}

/** Both versions at once, since the controllers cache a repository's index. */
function publish({ lab, workspace }: Scene, name: string, states: Built[]): void {
  const folder = join(lab.files.folder, 'charts', name)
  mkdirSync(folder, { recursive: true })
  const entries = states.map(({ files, published = '' }, index) => {
    const cwd = join(workspace, name, String(index))
    writeFiles(cwd, files)
    renameSync(join(cwd, 'chart'), join(cwd, published))
    create({ cwd, file: join(folder, `${index}.tgz`), gzip: true, sync: true }, [published])
    return { ...(files['chart/Chart.yaml'] as { name: string }), urls: [`${index}.tgz`] }
  })
  writeFiles(folder, { 'index.yaml': { apiVersion: 'v1', entries: groupBy(entries, (it) => it.name) } })
}

function parentsOf({ name, repo }: Scene, all: Placed[]): KubeObject[] {
  const source = { repoURL: repo.url, path: 'argo', targetRevision: 'main' }
  const argo = application(name, repo.url, 'argocd', { source, syncPolicy: { automated: {} } })
  const flux = [
    gitRepository('repo', name, repo.url),
    kustomization('root', name, { path: './flux', targetNamespace: undefined }),
  ]
  return [...(all.some(isArgo) ? [argo] : []), ...(all.every(isArgo) ? [] : flux)]
}

function commit({ repo }: Scene, all: Placed[], state: 0 | 1): Promise<string> {
  for (const own of all) {
    const { files, links = {}, objects } = own.states[state]
    const folder = join(repo.folder, own.name)
    rmSync(folder, { recursive: true, force: true })
    writeFiles(folder, files)
    for (const [path, target] of Object.entries(links)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true })
      symlinkSync(target, join(folder, path))
    }
    writeFiles(repo.folder, { [`${isArgo(own) ? 'argo' : 'flux'}/${own.name}.yaml`]: objects })
  }
  return repo.commit({})
}

/** Gives the controller's error for each case. */
async function deploy(
  scene: Scene,
  parents: KubeObject[],
  placed: Placed[],
  revision: string,
): Promise<(string | undefined)[]> {
  for (const parent of parents) {
    const error = await settle(scene, refOf(parent), revision)
    if (error) throw new Error(`The parent ${parent.kind} failed: ${error}`)
  }
  const settling = placed.map(async ({ target, states }) => {
    const generator = states[0].objects.find(({ kind }) => kind === 'ArtifactGenerator')
    return (generator && (await settle(scene, refOf(generator), revision))) ?? settle(scene, target, revision)
  })
  return Promise.all(settling)
}

/** What each case has deployed, without what Kubernetes, Helm and the parent put beside it. */
async function snapshotsOf({ cluster }: Scene, placed: Placed[]): Promise<Snapshot[]> {
  const apps = await cluster.list({ ...APPLICATION, namespace: 'argocd' })
  const snapshots = placed.map(async ({ name }) => {
    const lists = await Promise.all(KINDS.map((kind) => cluster.list({ ...kind, namespace: name })))
    const members = apps.filter(({ metadata }) => metadata.name.startsWith(`${name}-`))
    const own = [...lists.flat(), ...members].filter(
      ({ metadata }) =>
        !metadata.deletionTimestamp && !/^(kube-root-ca|sh\.helm\.release|parents-)/.test(metadata.name),
    )
    return new Map(own.map((object) => [`${object.kind}/${object.metadata.name}`, object]))
  })
  return Promise.all(snapshots)
}

export function wrongAnswerIn({ answers }: Trial): string | undefined {
  const [first] = answers.flatMap(({ way, judgement }) =>
    judgement.is === 'wrong' ? `(${way}) ${judgement.why}` : [],
  )
  return first
}
