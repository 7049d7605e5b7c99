import { fork } from 'node:child_process'
import { once } from 'node:events'

/** `LAB` names a lab that `npm run lab` already runs. */
export default async function startLab() {
  if (process.env.LAB) return
  const lab = fork('lab/up.ts', {
    execArgv: ['--import', 'tsx'],
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  })
  const failed = once(lab, 'exit').then(() => Promise.reject(new Error('The lab did not start.')))
  ;[process.env.LAB] = await Promise.race([once(lab, 'message'), failed])
  globalThis.labProcess = lab
}
