import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { JOB_TOKEN } from '../../../lab/github.js'
import { ARGOCD } from '../../../lab/recording/api-paths.js'
import { Feed } from '../../../lab/recording/programs.js'
import { writeFiles } from '../../../lab/repository.js'
import { inputVariables } from '../../../lab/runner.js'
import { VirtualClock } from '../virtual-clock.js'
import { Answers } from './answers.js'
import { ArgoCdServer } from './argocd-server.js'
import { within } from './boundaries.js'
import { GitHost } from './git-host.js'
import { githubFor } from './github.js'
import { KubernetesServer } from './kubernetes-server.js'
import { Player } from './player.js'
import { Wire } from './wire.js'

// All that a replay knows of the product. On demand, so that it meets the replaced boundaries.
const { runStep } = await import('../../../src/hosts/step.js')
const { Secrets } = await import('../../../src/base/secrets.js')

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

const SERVER = 'http://127.0.0.1'
const KUBECONFIG = JSON.stringify({
  'current-context': 'lab',
  clusters: [{ name: 'lab', cluster: { server: SERVER } }],
  users: [{ name: 'lab', user: { token: 'stand-in-for-the-cluster' } }],
  contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab', namespace: 'default' } }],
})

/** Runs the product against what the cluster did during one step of a recording. */
export function replay(recording, step, weather = CALM) {
  const { setting } = recording.steps[step]
  return inFolder(setting, async (folder) => {
    const start = recording.timeline.find((it) => it.step === step && it.mark === 'start')
    const clock = new VirtualClock(recording.startedAt + start.at + weather.skew)
    const job = new AbortController()
    const player = new Player(recording, step, clock, () => job.abort(), weather.pause)
    const answers = new Answers(recording, step)
    const wire = new Wire(player, clock, weather)
    const kubernetes = new KubernetesServer(recording, setting, player, answers, wire)
    const argocd = new ArgoCdServer(setting, player, answers, wire)
    const git = new GitHost(recording, setting, player, answers, join(folder, 'served'))
    const env = environmentOf(setting, folder)

    const send = (request, signal) =>
      wire.send(request.path.startsWith(ARGOCD) ? argocd : kubernetes, request, signal)
    const run = async (program, args, options) => {
      await wire.delay(options.signal)
      if (program === 'git') return git.run(args, options)
      const feed = new Feed(program, args, options.cwd, env.RUNNER_TEMP)
      const recorded = answers.ofAnyStep(feed.text)
      if (recorded) return feed.repeat(recorded)
      player.unrecorded.push(feed.text)
      return { code: 1, stdout: '', stderr: 'The recording holds no run that was fed this.' }
    }
    const lines = []
    const host = {
      env,
      read: (name) => env[`INPUT_${name.toUpperCase()}`],
      secrets: new Secrets(),
      cancelled: job.signal,
      print: (line) => lines.push(line),
      save() {},
    }
    const world = { clock, send, run, github: githubFor(setting, git) }
    const report = await within(world, () => runStep(host, () => {}))
    return { report, log: lines.join('\n'), player, requests: wire.requests }
  })
}

function environmentOf({ inputs, env, event, github, argocd }, folder) {
  const ways = {
    kubeconfig: argocd?.hasKubeconfig === false ? undefined : KUBECONFIG,
    'argocd-server': argocd && SERVER + ARGOCD,
  }
  return {
    PATH: process.env.PATH,
    HOME: folder,
    RUNNER_TEMP: join(folder, 'temp'),
    ...inputVariables({ ...inputs, ...ways }),
    ...(github && { 'INPUT_GITHUB-TOKEN': JOB_TOKEN }),
    ...(event && { GITHUB_EVENT_PATH: join(folder, 'event.json') }),
    ...env,
  }
}

async function inFolder({ files = {}, event }, work) {
  const [before, folder] = [process.cwd(), realpathSync(mkdtempSync(join(tmpdir(), 'replay-')))]
  for (const name of ['temp', 'workspace']) mkdirSync(join(folder, name))
  if (event) writeFiles(folder, { 'event.json': JSON.stringify(event) })
  writeFiles(join(folder, 'workspace'), files)
  process.chdir(join(folder, 'workspace'))
  try {
    return await work(folder)
  } finally {
    process.chdir(before)
    rmSync(folder, { recursive: true })
  }
}
