import { once } from 'node:events'

export default async function stopLab() {
  const lab = globalThis.labProcess
  if (!lab || lab.exitCode !== null) return
  lab.disconnect()
  await once(lab, 'exit')
}
