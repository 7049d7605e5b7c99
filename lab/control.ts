import { createServer } from 'node:http'
import { setTimeout } from 'node:timers/promises'
import { isReady } from './kubernetes.js'
import { listen, LOOPBACK } from './loopback.js'
import type { Processes } from './processes.js'

/** Lets another process restart the lab's programs. Returns its address. */
export async function startControl(processes: Processes, kubeconfig: string): Promise<string> {
  const obey = async ([, name = '', downMs]: string[]): Promise<void> => {
    await processes.stop(name)
    await setTimeout(Number(downMs))
    processes.resume(name)
    await processes.ready(name, () => isReady(kubeconfig))
  }
  const server = createServer((request, response) => {
    obey(request.url?.split('/') ?? []).then(
      () => response.end(),
      (error: Error) => response.writeHead(500).end(error.message),
    )
  })
  return `http://${LOOPBACK}:${await listen(server)}`
}

export async function restart(lab: { control: string }, program: string, downMs = 0): Promise<void> {
  const response = await fetch(`${lab.control}/${program}/${downMs}`, { method: 'POST' })
  if (!response.ok) throw new Error(await response.text())
}
