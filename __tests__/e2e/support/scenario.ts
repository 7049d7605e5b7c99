import { afterAll, describe, expect, test } from '@jest/globals'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { parseAllDocuments } from 'yaml'
import { kubeconfigFor, send } from '../../../lab/admin.js'
import { startApiProxy } from '../../../lab/api-proxy.js'
import { LoopbackGitHub } from '../../../lab/github.js'
import { recorder, serialiseRecording } from '../../../lab/recorder.js'
import { ROOT } from '../../../lab/runner.js'
import { closeScenes, Scene, until } from '../../../lab/scene.js'

afterAll(closeScenes)

export { until }
export const lab = JSON.parse(readFileSync(process.env.LAB, 'utf8'))
export const CA = Buffer.from(lab.authority.cert).toString('base64')

/** Set by `npm run test:full`, which also runs what is too slow for CI. */
export const FULL = Boolean(process.env.FULL)

/** A grace period longer than the step's timeout: a red result under it did not wait for either. */
export const AT_ONCE = { grace: '1h' }
export const SOON = { grace: '2s' }

export class TestScene extends Scene {
  sync(inputs = {}, options = undefined) {
    return this.run({ targets: this.name, ...inputs }, options)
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

  github(repository = this.repo.fullName) {
    return new LoopbackGitHub(lab.files.folder, repository).start()
  }

  /** With RECORD set, also saves the run's traffic for `npm test` to replay. */
  async record(name, inputs, meanwhile = async () => {}) {
    const { kubeconfig, ...plain } = inputs
    const tape = process.env.RECORD && recorder(plain, (text) => text.replaceAll(lab.folder, '/lab'))
    const token = kubeconfig && JSON.parse(kubeconfig).users[0].user.token
    const proxy = tape && (await startApiProxy(lab, tape, token))
    const step = this.start(proxy ? { ...inputs, kubeconfig: proxy.kubeconfig } : inputs)
    await meanwhile()
    const result = await step.result
    if (!proxy) return result
    proxy.close()
    writeFileSync(join(ROOT, '__tests__/recordings', `${name}.jsonl`), serialiseRecording(tape.recording))
    return result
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

export function scenario(title, body, { when = true, alone = false } = {}) {
  const define = !when ? test.skip : alone ? test : test.concurrent
  define(title, async () => body(await new TestScene(lab).open()))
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
  if (message) expect(step.report.message).toMatch(message)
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
