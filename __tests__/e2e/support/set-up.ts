import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { lab } from './scenario.js'

/** As the cluster's administrator, in the scene's workspace. */
export function shell(scene, script) {
  const env = { PATH: `${lab.bin}:${process.env.PATH}`, HOME: scene.workspace, KUBECONFIG: lab.kubeconfig }
  return promisify(execFile)('bash', ['-euo', 'pipefail', '-c', script], { cwd: scene.workspace, env })
}

/** The details of a doctor's lines with this result, by what they check. */
export function findingsOf({ report }, result) {
  return Object.fromEntries(
    report.checkup.findings.filter(({ is }) => is === result).map(({ what, detail }) => [what, detail]),
  )
}
