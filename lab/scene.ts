import { randomBytes } from 'node:crypto'
import { mkdtempSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { lifetime } from '../src/base/lifetime.js'
import type { Cluster } from '../src/clients/kube/cluster.js'
import { findKind } from '../src/model/kinds.js'
import { kindOf, type KubeObject, type Ref } from '../src/model/objects.js'
import { connectAs } from './admin.js'
import { application, inNamespace, namespace } from './fixtures.js'
import type { LabInfo } from './lab.js'
import { Repository, writeFiles, type Files } from './repository.js'
import { startStep, type Inputs, type Step, type StepOptions, type StepResult } from './runner.js'

const admins = new Map<string, Cluster>()
const life = lifetime()

/** Ends the watches that scenes opened. */
export function closeScenes(): void {
  life.abort()
}

/** A namespace, a repository and a workspace of one name, so that many scenes can share a lab. */
export class Scene {
  readonly name: string
  readonly repo: Repository
  readonly workspace: string
  readonly cluster: Cluster

  constructor(
    readonly lab: LabInfo,
    name = `s${randomBytes(4).toString('hex')}`,
  ) {
    this.name = name
    this.repo = new Repository(lab, name)
    this.workspace = mkdtempSync(join(lab.folder, 'workspace-'))
    this.cluster = admins.get(lab.kubeconfig) ?? connectAs(lab.kubeconfig, life.signal)
    admins.set(lab.kubeconfig, this.cluster)
  }

  async open(): Promise<this> {
    await this.cluster.apply(namespace(this.name))
    return this
  }

  /** Objects that name no namespace go into the scene's. */
  async apply(...objects: KubeObject[]): Promise<void> {
    for (const object of objects) {
      const { namespaced } = await this.cluster.resource(kindOf(object))
      await this.cluster.apply(
        namespaced && !object.metadata.namespace ? inNamespace(this.name, object) : object,
      )
    }
  }

  /** `kind` is spelt as in `targets`, or as a core kind such as ConfigMap. */
  ref(kind: string, name: string, inside = kind === 'app' ? 'argocd' : this.name): Ref {
    return { ...(findKind(kind) ?? { group: '', kind }), namespace: inside, name }
  }

  get<T extends KubeObject>(kind: string, name = this.name, inside?: string): Promise<T | undefined> {
    return this.cluster.get<T>(this.ref(kind, name, inside))
  }

  /** Replaces what the repository's `app` folder holds. */
  push(...objects: object[]): Promise<string> {
    return this.repo.commit({ 'app/all.yaml': objects })
  }

  createApp(spec?: object): Promise<void> {
    return this.apply(application(this.name, this.repo.url, this.name, spec))
  }

  write(files: Files): void {
    writeFiles(this.workspace, files)
  }

  /** The inputs that reach Argo CD through its server, with no kubeconfig. */
  viaServer(account: keyof LabInfo['argocd']['tokens'] = 'admin'): Inputs {
    const { argocd, authority } = this.lab
    return {
      kubeconfig: undefined,
      'argocd-server': argocd.server,
      'argocd-token': argocd.tokens[account],
      'argocd-ca': authority.cert,
    }
  }

  start(inputs: Inputs, options: Partial<StepOptions> = {}): Step {
    const { lab } = this
    return startStep(
      { kubeconfig: lab.kubeconfig, timeout: '100s', ...inputs },
      { folder: lab.folder, bin: lab.bin, cwd: this.workspace, ...options },
    )
  }

  run(inputs: Inputs, options?: Partial<StepOptions>): Promise<StepResult> {
    return this.start(inputs, options).result
  }
}

export async function until<T>(
  what: string,
  check: () => Promise<T> | T,
  patienceMs = 90_000,
  pauseMs = 100,
): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + patienceMs; Date.now() < deadline; await setTimeout(pauseMs)) {
    const value = await check()
    if (value) return value
  }
  throw new Error(`Gave up waiting for ${what}.`)
}
