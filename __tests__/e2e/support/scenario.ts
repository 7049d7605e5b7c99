import { afterAll, describe, expect, test } from '@jest/globals'
import { execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { promisify } from 'node:util'
import { parseAllDocuments } from 'yaml'
import { kubeconfigFor, send } from '../../../lab/admin.js'
import { LoopbackGitHub } from '../../../lab/github.js'
import { extendDiscovery, hasRecording, nameFor, writeRecording } from '../../../lab/recording/files.js'
import { pack } from '../../../lab/recording/pack.js'
import { demandsOn, Recorder } from '../../../lab/recording/recorder.js'
import { ROOT } from '../../../lab/runner.js'
import { closeScenes, Scene, until } from '../../../lab/scene.js'
import { inputsThroughServer, serverSideOf } from './adapters.js'

afterAll(closeScenes)

export { until }
export const lab = JSON.parse(readFileSync(process.env.LAB, 'utf8'))
export const CA = Buffer.from(lab.authority.cert).toString('base64')

/** Set by `npm run test:full`, which also runs what is too slow for CI. */
export const FULL = Boolean(process.env.FULL)
const { RECORD, SHARE } = process.env

/** A grace period longer than the step's timeout: a red result under it did not wait for either. */
export const AT_ONCE = { grace: '1h' }
export const SOON = { grace: '2s' }
/** The step's git finds none of its helpers, so it can read no repository. */
export const NO_GIT = { GIT_EXEC_PATH: '/nowhere' }

export class TestScene extends Scene {
  recorder
  /** Whether its steps reach Argo CD through the server, unless they say otherwise. */
  isViaServer = false

  start(own, options = {}) {
    const inputs = this.isViaServer ? inputsThroughServer(this, own) : own
    const env = { NODE_COMPILE_CACHE: join(lab.folder, 'compiled'), ...options.env }
    const launch = (given, more = {}) => super.start(given, { ...options, env: { ...env, ...more } })
    return this.recorder?.start({ timeout: '100s', ...inputs }, options, launch) ?? launch(inputs)
  }

  sync(inputs = {}, options = undefined) {
    return this.run({ targets: this.name, ...inputs }, options)
  }

  /** Runs the `gitops-sync` command, with its output piped. */
  async command(args, env = {}) {
    const options = {
      cwd: this.workspace,
      env: { PATH: process.env.PATH, KUBECONFIG: lab.kubeconfig, ...env },
    }
    const running = promisify(execFile)(join(lab.bin, 'node'), [join(ROOT, 'dist/cli.js'), ...args], options)
    const { code = 0, stdout, stderr } = await running.catch((error) => error)
    return { code, stdout, stderr }
  }

  /** Pushes, creates the Application and syncs it. */
  async deployApp(objects, spec = undefined) {
    const revision = await this.push(...objects)
    await this.createApp(spec)
    expectResult(await this.sync(), 'succeeded')
    return revision
  }

  untilOutOfSync() {
    const refresh = async () => (await this.sync({ operation: 'refresh' })).report.message
    return until('the drift to show', async () => (await refresh()).includes('OutOfSync'))
  }

  patch(kind, name, patch, inside = undefined) {
    return this.cluster.patch(this.ref(kind, name, inside), patch)
  }

  patchStatus(path, status) {
    return send(this.cluster, 'PATCH', `${path}/status`, { status })
  }

  /** Lets a Job of `lab/unready` complete. */
  async finishPodOf(job) {
    const { metadata } = await until('its pod to run', async () => {
      const pods = await this.cluster.list({ ...this.ref('pod', ''), labelSelector: `job-name=${job}` })
      return pods.find(({ status }) => status.phase === 'Running')
    })
    await this.patchStatus(`/api/v1/namespaces/${this.name}/pods/${metadata.name}`, { phase: 'Succeeded' })
  }

  async imageOf(name = 'web', inside = undefined) {
    return (await this.get('deployment', name, inside))?.spec.template.spec.containers[0].image
  }

  gone(kind, name, inside = undefined) {
    return until(`${kind} ${name} to go`, async () => !(await this.get(kind, name, inside)))
  }

  /** Crash loops and retries that went on would slow every later scenario. */
  async sweep() {
    for (const kind of ['appset', 'app', 'deployment', 'statefulset', 'daemonset']) {
      const ref = this.ref(kind, '', kind.startsWith('app') ? 'argocd' : this.name)
      if (!(await this.cluster.find(ref))) continue
      for (const { metadata } of await this.cluster.list(ref, { metadataOnly: true }))
        if (ref.namespace === this.name || metadata.name.startsWith(this.name))
          await this.cluster.delete({ ...ref, name: metadata.name }, { propagation: 'Background' })
    }
  }

  github(repository = this.repo.fullName) {
    const github = new LoopbackGitHub(lab.files.folder, repository)
    this.recorder?.githubs.push(github)
    return github.start()
  }

  /** A kubeconfig for a new service account, with a ClusterRole's rules in each given namespace ('' for all). */
  async userWith(grants) {
    const name = `${this.name}-${Math.random().toString(36).slice(2, 8)}`
    const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1' }
    await this.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } })
    const subjects = [{ kind: 'ServiceAccount', name, namespace: this.name }]
    for (const [index, [namespace, rules]] of grants.entries()) {
      const metadata = { name: `${name}-${index}` }
      const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: metadata.name }
      const binding = namespace
        ? { kind: 'RoleBinding', metadata: { ...metadata, namespace } }
        : { kind: 'ClusterRoleBinding', metadata }
      await this.apply(
        { ...rbac, kind: 'ClusterRole', metadata, rules },
        { ...rbac, ...binding, roleRef, subjects },
      )
      const [{ apiGroups, resources, verbs, resourceNames }] = rules
      const resourceAttributes = {
        namespace,
        group: apiGroups[0],
        resource: resources[0],
        verb: verbs[0],
        name: resourceNames?.[0],
      }
      const review = { spec: { user: `system:serviceaccount:${this.name}:${name}`, resourceAttributes } }
      await until(
        'the role to take effect',
        async () =>
          (await send(this.cluster, 'POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', review))
            .status.allowed,
      )
    }
    const { status } = await send(
      this.cluster,
      'POST',
      `/api/v1/namespaces/${this.name}/serviceaccounts/${name}/token`,
      { spec: {} },
    )
    return JSON.stringify(
      kubeconfigFor({ server: lab.server, 'certificate-authority-data': CA }, { token: status.token }),
    )
  }
}

/** The rules of a role in examples/rbac. */
export function exampleRole(file, name) {
  const documents = parseAllDocuments(readFileSync(join(ROOT, 'examples/rbac', file), 'utf8')).map((it) =>
    it.toJS(),
  )
  return documents.find((it) => it.kind.endsWith('Role') && it.metadata.name === name).rules
}

function define(title, body, { when = true, alone = false }) {
  const run = async () => {
    const scene = await new TestScene(lab).open()
    await body(scene)
    await scene.sweep()
  }
  if (!when || (SHARE && SHARE !== (alone ? 'alone' : 'together'))) test.skip(title, run)
  else if (alone) test(title, run)
  else test.concurrent(title, run)
}

const suite = () => basename(expect.getState().testPath, '.test.ts')

/** Runs a scenario of Argo CD once more, through its server. */
function defineViaServer(title, body, { when, alone }) {
  const side = serverSideOf(suite(), title)
  if (!side) return
  const viaServer = (scene) => body(Object.assign(scene, { isViaServer: true }))
  const alsoLive = side === 'always'
  if (side === 'full') define(`[server] ${title}`, viaServer, { when: when && FULL && !RECORD, alone })
  else defineRecorded(`[server] ${title}`, viaServer, { when, alone, alsoLive, inPart: false })
}

export function scenario(title, body, { when = true, alone = false } = {}) {
  defineViaServer(title, body, { when, alone })
  define(title, body, { when: when && !RECORD, alone })
}

/** A scenario that is too slow for CI. */
export const slow = (title, body) => scenario(title, body, { when: FULL })

/**
 * A scenario that `npm run record` saves for `npm test` to replay. Once it has a recording, it runs live only under FULL,
 * or with `alsoLive`. With that or with `inPart`, it may have steps that cannot be replayed.
 */
export function recorded(title, body, { when = true, alone = false, alsoLive = false, inPart = false } = {}) {
  defineViaServer(title, body, { when, alone })
  defineRecorded(title, body, { when, alone, alsoLive, inPart })
}

function defineRecorded(title, body, { when, alone, alsoLive, inPart }) {
  const name = nameFor(suite(), title)
  if (!RECORD) return define(title, body, { when: when && (FULL || alsoLive || !hasRecording(name)), alone })
  const record = async (scene) => {
    const recorder = (scene.recorder = await new Recorder(scene).open())
    try {
      await body(scene)
      if (!alsoLive && !inPart && recorder.omissions.length > 0)
        throw new Error(`No replay could stand in for this scenario: ${recorder.omissions[0]}.`)
      const capture = await recorder.finish()
      writeRecording(name, pack(title, capture))
      extendDiscovery(capture.kinds)
    } finally {
      recorder.close()
    }
  }
  define(title, record, { when, alone })
}

export function withFlux(title, scenarios, isAvailable = Boolean(lab.flux)) {
  if (isAvailable) describe(title, scenarios)
  else describe.skip(`${title} (skipped: FLUX_BIN does not name a folder with its controllers)`, scenarios)
}

/** The result as the exit code, the output and the report all give it. Shows the log when it is another. */
export function expectResult(step, result, message = undefined) {
  if (step.outputs.result !== result)
    throw new Error(`Expected ${result}, but the step gave ${step.outputs.result}:\n${step.log}`)
  expect([step.code, step.report.result]).toEqual([result === 'succeeded' ? 0 : 1, result])
  if (!message) return
  expect(step.report.message).toMatch(message)
  demandsOn(step)?.message.push(String(message))
}

export function expectLogged(step, text) {
  expect(step.log).toMatch(text)
  demandsOn(step)?.log.push(String(text))
}

export function rowOf(step, name, kind = undefined) {
  const all = (targets) => targets.flatMap((target) => [...target.resources, ...all(target.children)])
  return all(step.report.targets).find((row) => row.name === name && (!kind || row.kind === kind))
}

export function actionsOf(step) {
  return Object.fromEntries(
    step.report.targets[0].resources.map((row) => [`${row.kind}/${row.name}`, row.action]),
  )
}

export const warningsOf = (step) => step.report.warnings.join('\n')

export function expectCrashDiagnosis(step) {
  expectResult(
    step,
    'failed',
    /Deployment \S+\/web: container "api" exits with code 1 \(CrashLoopBackOff, \d restarts?\)/,
  )
  expect(step.summary).toContain('FATAL: DATABASE_URL is not set')
}
