import { execFileSync, spawnSync } from 'node:child_process'
import { mkdtempSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT } from './runner.js'

/** False in a shallow clone. */
export function hasCommit(commit: string): boolean {
  return spawnSync('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: ROOT }).status === 0
}

/** Unpacks the dist/ and action.yml of another commit below `folder`, for a step's `root`. */
export function bundleAt(commit: string, folder: string): string {
  const root = mkdtempSync(join(folder, 'bundle-'))
  const input = execFileSync('git', ['archive', commit, 'dist', 'action.yml'], {
    cwd: ROOT,
    maxBuffer: 2 ** 26,
  })
  execFileSync('tar', ['-x', '-C', root], { input })
  return root
}
