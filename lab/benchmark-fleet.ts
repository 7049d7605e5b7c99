import { join } from 'node:path'
import type { KubeObject } from '../src/model/objects.js'
import { application, deployment } from './fixtures.js'
import type { LabInfo } from './lab.js'
import { Scene } from './scene.js'

let version = 0
export const nextImage = (): string => `lab/ready:v${++version}`
export const nextRelease = (name = 'web'): KubeObject => deployment(name, nextImage())
export const names = (amount: number): string[] => Array.from({ length: amount }, (_, index) => `n${index}`)

/** `argocd app sync`, and then `wait`. */
export function argocd(lab: LabInfo, ...args: string[]): string[][] {
  return ['sync', 'wait'].map((verb) => argocdApp(lab, 'deployer', verb, ...args))
}

export function argocdApp(lab: LabInfo, account: 'admin' | 'deployer', ...args: string[]): string[] {
  return [
    lab.argocd.binary,
    'app',
    ...args,
    `--server=${new URL(lab.argocd.server).host}`,
    `--server-crt=${join(lab.folder, 'lab.crt')}`,
    `--auth-token=${lab.argocd.tokens[account]}`,
  ]
}

interface Fleet {
  scene: Scene
  selector: string
  /** Gives every Application a new image. */
  commit: () => Promise<string>
}

/** Applications with one Deployment each. The label `ring` deals them into `rings` groups. */
export async function fleet(lab: LabInfo, size: number, rings = 1): Promise<Fleet> {
  const scene = await new Scene(lab).open()
  const commit = (): Promise<string> =>
    scene.repo.commit(Object.fromEntries(names(size).map((name) => [`${name}/web.yaml`, nextRelease(name)])))
  await commit()
  for (const [index, path] of names(size).entries()) {
    const app = application(`${scene.name}-${path}`, scene.repo.url, scene.name, {
      source: { repoURL: scene.repo.url, path, targetRevision: 'main' },
    })
    const labels = { fleet: scene.name, ring: `n${index % rings}` }
    await scene.apply({ ...app, metadata: { ...app.metadata, labels } })
  }
  return { scene, selector: `fleet=${scene.name}`, commit }
}
