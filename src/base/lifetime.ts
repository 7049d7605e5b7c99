import { setMaxListeners } from 'node:events'

/** A controller that also aborts with its parent, and lets go of the parent once it has ended. */
export function lifetime(parent?: AbortSignal): AbortController {
  const controller = new AbortController()
  // Every request and watch of a fleet listens to one signal.
  setMaxListeners(0, controller.signal)
  if (!parent) return controller
  const abort = (): void => controller.abort(parent.reason)
  if (parent.aborted) abort()
  parent.addEventListener('abort', abort)
  controller.signal.addEventListener('abort', () => parent.removeEventListener('abort', abort))
  return controller
}

/** The reason for ending a lifetime whose work is done. Shared, since making an error is slow. */
export const FINISHED = new Error('The work had finished.')
