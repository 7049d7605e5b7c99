import * as core from '@actions/core'
import { messageOf } from '../base/errors.js'
import { lifetime } from '../base/lifetime.js'
import type { Leftover } from '../target/task.js'
import { readContext } from '../forge/context.js'
import { parseRequest, partialRequest } from '../inputs/request.js'
import { succeeded } from '../model/report.js'
import { closePending } from '../report/github-reporter.js'
import { dispatch, type Planner } from '../run/dispatch.js'
import { ENGINES } from '../run/engines.js'
import { actionHost, annotation } from './action.js'
import { endMainStep } from './handover.js'
import { cancellation, githubFor, openServices, type State } from './host.js'

const CLEANUP_MS = 30_000
/** As long as the runner gives a step that it can signal. */
const MAIN_STEP_MS = 10_000

/** Closes what a cancelled or crashed main step left open. It only ever warns. */
export async function runPostStep(): Promise<number> {
  const saved = <Key extends keyof State>(key: Key): State[Key] =>
    JSON.parse(core.getState(key) || 'null') as State[Key]
  const mainStep = saved('mainStep')
  const { pending = saved('pending') ?? {}, leftovers = saved('leftovers') ?? [] } = mainStep
    ? await endMainStep(mainStep, MAIN_STEP_MS)
    : {}
  const isOpen = Boolean(pending.check ?? pending.status ?? pending.deployment)
  if (!isOpen && leftovers.length === 0) return 0

  const host = actionHost(cancellation().signal)
  const warn = (message: string): void => core.warning(annotation(host.secrets.redactMessage(message)))
  try {
    const context = readContext(host.env)
    const { githubToken } = partialRequest(host.read, ['githubToken'])
    if (isOpen) await closePending(githubFor(host, context, githubToken), pending, { save: () => {}, warn })
    if (leftovers.length === 0) return 0
    const request = parseRequest(host.read)
    const services = { ...openServices(host, request, context, lifetime().signal), saveLeftovers: () => {} }
    const report = await dispatch({ ...request, timeout: CLEANUP_MS }, services, () => {}, ending(leftovers))
    if (report.result !== 'succeeded') warn(`What this run started may still be running. ${report.message}`)
  } catch (error) {
    warn(messageOf(error))
  }
  return 0
}

function ending(leftovers: Leftover[]): Planner {
  const plans = leftovers.map((leftover): Awaited<ReturnType<Planner>>[number] => ({
    ref: leftover.ref,
    engine: (task) => ENGINES.endLeftover(task, leftover).then(() => succeeded('Ended.')),
  }))
  return () => Promise.resolve(plans)
}
