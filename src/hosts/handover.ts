import { connect, createServer, type Socket } from 'node:net'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import type { State } from './host.js'

/**
 * In a container job, a cancel ends only the runner's `docker exec`, and the main step goes on deploying.
 * So the main step listens at an address in `folder`, where its post step cancels it and learns what it left.
 * Returns the function through which to save state.
 */
export function awaitPostStep(
  folder: string,
  cancel: () => void,
  save: (state: State) => void,
): (state: State) => void {
  const mainStep = join(folder, 'main.sock')
  const latest: State = {}
  let postStep: Socket | undefined
  const tell = (): void => void postStep?.write(`${JSON.stringify(latest)}\n`)
  createServer((socket) => {
    postStep = socket.on('error', () => {})
    tell()
    cancel()
  })
    // Windows has no such sockets, and no container jobs either.
    .on('error', () => {})
    .listen(mainStep, () => save({ mainStep }))
  return (state) => {
    Object.assign(latest, state)
    // By then the runner has read the step's files, and may have removed them.
    if (postStep) tell()
    else save(state)
  }
}

/** Cancels a main step that is still running, and gives its last state once it has ended or patience has. */
export function endMainStep(address: string, patienceMs: number): Promise<State> {
  return new Promise((resolve) => {
    let latest: State = {}
    const socket = connect({ path: address, signal: AbortSignal.timeout(patienceMs) })
    // Nearly always the step has ended, and nobody listens.
    createInterface(socket)
      .on('error', () => {})
      .on('line', (line) => (latest = JSON.parse(line) as State))
    socket.on('close', () => resolve(latest))
  })
}
