import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { writeFiles } from '../../../lab/repository.js'
import { Refusal } from '../../../src/base/errors.js'
import { FINISHED, lifetime } from '../../../src/base/lifetime.js'
import { Secrets } from '../../../src/base/secrets.js'
import { defaultRequest, parseRequest } from '../../../src/inputs/request.js'
import { connect } from '../../../src/clients/kube/cluster.js'
import { isLocalDestination } from '../../../src/clients/kube/clusters.js'
import { ProgressLog } from '../../../src/report/progress.js'
import { redactReport } from '../../../src/report/redact.js'
import { dispatch, emptyReport } from '../../../src/run/dispatch.js'
import { VirtualClock } from '../virtual-clock.js'
import { Player } from './player.js'
import { Server } from './server.js'
import { replayedId } from './writes.js'

/** How the way between the cluster and the client behaves. */
export const CALM = {
  /** Of a request, and again of its reply. */
  latency: () => 1,
  lagOf: () => 0,
  /** 'repeated', 'cut' or 'expired' */
  fateOfEvent: () => undefined,
  /** How much longer than recorded the cluster takes over its next change. */
  pause: () => 0,
  /** How far the client's clock is ahead of the cluster's. */
  skew: 0,
}

/** Runs the product against what the cluster did during one step of a recording. */
export async function replay(recording, step, weather = CALM) {
  const { setting } = recording.steps[step]
  const start = recording.timeline.find((it) => it.step === step && it.mark === 'start')
  const clock = new VirtualClock(recording.startedAt + start.at + weather.skew)
  const job = new AbortController()
  const player = new Player(recording, step, clock, () => job.abort(), weather.pause)
  const server = new Server(recording, step, player, clock, weather)
  const life = lifetime()
  const lines = []
  const running = () =>
    run(setting, server.transport, clock, life.signal, job.signal, (line) => lines.push(line))
  const report = await inWorkspace(setting.files, () => clock.through(running()))
  life.abort(FINISHED)
  return { report, log: lines.join('\n'), player, requests: server.requests }
}

/** The host's part: the services, the progress log and redaction. */
async function run({ inputs, origin, ancestry }, transport, clock, signal, cancelled, log) {
  let request
  try {
    request = parseRequest((name) => inputs[name]?.toString())
  } catch (error) {
    if (!(error instanceof Refusal)) throw error
    return emptyReport('step', error.result, error.message)
  }
  const keepCurrent = request.operation !== 'status'
  const home = connect({ server: 'recording', namespace: 'default', transport, clock, signal, keepCurrent })
  const secrets = new Secrets()
  let ids = 0
  const services = {
    clusters: {
      home,
      forDestination: (destination, local) => (isLocalDestination(destination) ? local : undefined),
    },
    clock,
    log,
    cancelled,
    origin,
    secrets,
    defaults: defaultRequest(),
    ancestry: async (_, wanted, observed) => relationIn(ancestry, wanted, observed),
    renderer: { render: () => Promise.reject(new Refusal('a replay has no repository.')) },
    newId: () => replayedId(ids++),
    saveLeftovers() {},
  }
  const progress = new ProgressLog(clock, log)
  const report = await dispatch(request, services, progress.changed).finally(() => progress.close())
  return redactReport(report, secrets)
}

function relationIn(histories, wanted, observed) {
  const [, history] = Object.entries(histories ?? {}).find(([commit]) => commit.startsWith(observed)) ?? []
  if (!history) return { is: 'unknown', why: 'there is no GitHub to ask' }
  return { is: history.some((commit) => commit.startsWith(wanted)) ? 'contained' : 'not-contained' }
}

async function inWorkspace(files, work) {
  if (!files) return work()
  const [before, folder] = [process.cwd(), mkdtempSync(join(tmpdir(), 'replay-'))]
  writeFiles(folder, files)
  process.chdir(folder)
  try {
    return await work()
  } finally {
    process.chdir(before)
    rmSync(folder, { recursive: true })
  }
}
