import * as core from '@actions/core'
import { messageOf } from '../base/errors.js'
import { lifetime } from '../base/lifetime.js'
import { AutoMerges } from '../forge/auto-merges.js'
import { readContext } from '../forge/context.js'
import { parseInputs, partialInputs } from '../inputs/check.js'
import { requestOf } from '../inputs/intent.js'
import { succeeded } from '../model/report.js'
import type { Request } from '../model/request.js'
import { closePending } from '../report/github-reporter.js'
import { dispatch, type Plan } from '../run/dispatch.js'
import { endLeftover } from '../run/drivers.js'
import type { Leftover, Task } from '../target/task.js'
import { actionHost, annotation } from './action.js'
import { endMainStep } from './handover.js'
import { cancellation, githubFor, openServices, openSources, type State } from './host.js'

const CLEANUP_MS = 30_000
/** As long as the runner gives a step that it can signal. */
const MAIN_STEP_MS = 10_000

/** Closes what a cancelled or crashed main step left open. It only ever warns. */
export async function runPostStep(): Promise<number> {
  const saved = <Key extends keyof State>(key: Key): State[Key] =>
    JSON.parse(core.getState(key) || 'null') as State[Key]
  const mainStep = saved('mainStep')
  const {
    pending = saved('pending') ?? {},
    leftovers = saved('leftovers') ?? [],
    autoMerges = saved('autoMerges') ?? [],
  } = mainStep ? await endMainStep(mainStep, MAIN_STEP_MS) : {}
  const isOpen = Boolean(pending.check ?? pending.status ?? pending.deployment)
  if (!isOpen && leftovers.length + autoMerges.length === 0) return 0

  const host = actionHost(cancellation().signal)
  const warn = (message: string): void => core.warning(annotation(host.secrets.redactMessage(message)))
  try {
    const context = readContext(host.env)
    const tokens = partialInputs(host.read, ['githubToken', 'sourceToken', 'sourceHost'])
    const { githubToken } = tokens
    const merges = new AutoMerges(openSources(host, tokens, context, lifetime().signal).github, () => {})
    for (const pull of autoMerges) (await merges.turnOff(pull)).forEach(warn)
    if (isOpen) await closePending(githubFor(host, context, githubToken), pending, { save: () => {}, warn })
    if (leftovers.length === 0) return 0
    const inputs = parseInputs(host.read)
    const services = { ...openServices(host, inputs, context, lifetime().signal), saveLeftovers: () => {} }
    const request = requestOf({
      ...inputs,
      timeout: CLEANUP_MS,
      wait: 'none',
      expectImages: [],
      verify: undefined,
    })
    const { report } = await dispatch(request, services, ending(leftovers, request))
    if (report.result !== 'succeeded') warn(`What this run started may still be running. ${report.message}`)
  } catch (error) {
    warn(messageOf(error))
  }
  return 0
}

function ending(leftovers: Leftover[], { goal }: Request): Plan {
  const targets = leftovers.map((leftover) => ({
    ref: leftover.ref,
    goal,
    work: { start: (task: Task) => endLeftover(task, leftover).then(() => succeeded('Ended.')) },
  }))
  return { find: () => Promise.resolve(targets) }
}
