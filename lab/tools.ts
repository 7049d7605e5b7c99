import { spawnSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { homedir } from 'node:os'
import { join } from 'node:path'

export const NEWEST_ARGOCD = '3.4.3'

const PACKAGES = [
  'kubernetes-server=1.34.3',
  'kubernetes-client=1.34.3',
  'etcd',
  'redis-server',
  'flux=2.8.8',
  'kustomize',
  'kubernetes-helm',
  'crane',
  'actionlint',
  'nodejs=24',
]

/** The folder of Kubernetes, its tools and Node 24. */
export function installTools(): string {
  return install(PACKAGES)
}

export function installArgoCd(version: string): string {
  return join(install([`argocd-cli=${version}`]), 'argocd')
}

export function installS3Server(): string {
  return join(install(['rclone']), 'rclone')
}

export function installKubelet(): string {
  return join(install(['kubernetes-node=1.34.3']), 'kubelet')
}

/** A folder of the lab's cache, filled once for each recipe. */
export function cached(recipe: string[], fill: (folder: string) => void): string {
  const cache =
    process.env.LAB_CACHE ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'gitops-sync-lab')
  const folder = join(cache, createHash('sha256').update(recipe.join()).digest('hex').slice(0, 12))
  const finished = join(folder, '.installed')
  if (existsSync(finished)) return folder
  rmSync(folder, { recursive: true, force: true })
  mkdirSync(folder, { recursive: true })
  fill(folder)
  writeFileSync(finished, '')
  return folder
}

function install(packages: string[]): string {
  const prefix = cached(packages, (folder) => installInto(folder, packages))
  return join(prefix, 'bin')
}

function installInto(prefix: string, packages: string[]): void {
  const installer = ['micromamba', 'mamba', 'conda'].find(
    (name) => spawnSync(name, ['--version']).status === 0,
  )
  if (!installer) {
    throw new Error(
      'The lab installs Kubernetes and Argo CD from conda-forge. Put micromamba, mamba or conda on PATH.',
    )
  }
  console.error(`Installing ${packages.join(', ')} into ${prefix}`)
  // Some installers refuse a folder that exists.
  rmSync(prefix, { recursive: true })
  const options = ['create', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge']
  const { status } = spawnSync(installer, [...options, ...packages], { stdio: ['ignore', 2, 2] })
  if (status !== 0) throw new Error(`${installer} could not install ${packages.join(', ')}.`)
}
