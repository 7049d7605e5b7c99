import { createServer } from 'node:https'
import { tolerate } from '../src/clients/http/api-error.js'
import type { Cluster } from '../src/clients/kube/cluster.js'
import { refOf, type Condition, type KubeObject } from '../src/model/objects.js'
import type { ContainerSpec, ContainerStatus, Pod } from '../src/model/pods.js'
import { send } from './admin.js'
import type { KeyPair } from './certificates.js'
import { listen, LOOPBACK } from './loopback.js'
import { behaviourOf, momentOf, settingOf, warningOf, type Moment } from './pod-script.js'

const NODE = 'lab'
const RECHECK_MS = 500
const SET_UP = ['PodScheduled', 'PodReadyToStartContainers'].map((type) => ({ type, status: 'True' }))

/** The one simulated part of the lab: a scheduler and kubelet that run no containers. */
export class SimulatedNode {
  readonly #seen = new Set<string>()
  readonly #failedOnce = new Set<string>()

  constructor(private readonly cluster: Cluster) {}

  async start(pair: KeyPair): Promise<void> {
    const { cluster } = this
    const pods = await cluster.collection({ group: '', kind: 'Pod', namespace: '' })
    const logs = createServer(pair, (request, response) => {
      const url = new URL(request.url ?? '', 'https://node')
      const [, , namespace = '', name = '', container] = url.pathname.split('/')
      const { spec, status } = pods.store.get<Pod>(namespace, name) ?? {}
      const isDown = !status?.containerStatuses?.find((it) => it.name === container)?.state?.running
      const found = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].find(
        (it) => it.name === container,
      )
      response.statusCode = found ? 200 : 404
      const log = found ? logOf(found, url.searchParams.get('previous') === 'true', isDown) : ''
      const stamp = url.searchParams.get('timestamps') === 'true' ? `${new Date().toISOString()} ` : ''
      response.end(log.replace(/.*\n/g, (line) => stamp + line))
    })
    const status = {
      addresses: [{ type: 'InternalIP', address: LOOPBACK }],
      daemonEndpoints: { kubeletEndpoint: { Port: await listen(logs) } },
      conditions: [{ type: 'Ready', status: 'True' }],
    }
    await cluster.create({ apiVersion: 'v1', kind: 'Node', metadata: { name: NODE }, status })

    const report = (error: unknown): void => {
      if (!cluster.signal.aborted) console.error('node:', error)
    }
    const onEvent = (pod: KubeObject, deleted: boolean): void => {
      const isAlive = (): boolean => {
        const { metadata } = pods.store.get(pod.metadata.namespace ?? '', pod.metadata.name) ?? {}
        return metadata?.uid === pod.metadata.uid && !metadata?.deletionTimestamp
      }
      if (!deleted)
        this.#handle(pod as Pod, isAlive)
          .catch(tolerate(404, 409, 422, 403))
          .catch(report)
    }
    pods.subscribe({ onEvent, onFailure: report }, cluster.signal)
  }

  async #handle(pod: Pod, isAlive: () => boolean): Promise<void> {
    const step = `${pod.metadata.uid}/${pod.metadata.deletionTimestamp ? 'stop' : 'run'}`
    if (this.#seen.has(step)) return
    this.#seen.add(step)
    if (pod.metadata.deletionTimestamp) return this.#stop(pod)

    const heldUp = async (obstacle: () => Promise<object | undefined>): Promise<void> => {
      for (let status; isAlive() && (status = await obstacle()); await pause(RECHECK_MS))
        await this.#report(pod, status)
    }
    await heldUp(() => this.#unschedulable(pod))
    const binding = { metadata: { name: pod.metadata.name }, target: { kind: 'Node', name: NODE } }
    await send(this.cluster, 'POST', `${pathOf(pod)}/binding`, binding).catch(tolerate(409))
    await heldUp(() => this.#unconfigured(pod))
    await this.#run(pod, isAlive)
  }

  async #run(pod: Pod, isAlive: () => boolean): Promise<void> {
    const { containers = [], initContainers = [], restartPolicy } = pod.spec ?? {}
    const behaviours = new Map(
      [...initContainers, ...containers].map((it) => [it, this.#behaviourFor(pod, it)]),
    )
    const startedAt = Date.now()
    let condition: Condition | undefined
    while (isAlive()) {
      const age = Date.now() - startedAt
      const moment = (container: ContainerSpec, runsOnce: boolean): Moment =>
        momentOf(container, behaviours.get(container) ?? 'ready', startedAt, age, runsOnce)
      const init = initContainers.map((container) => moment(container, container.restartPolicy !== 'Always'))
      const initialised = init.every(({ status }) => status.ready || status.state?.terminated?.exitCode === 0)
      const main = containers.map((container): Moment =>
        initialised
          ? moment(container, restartPolicy !== 'Always')
          : { status: waiting(container, 'PodInitializing') },
      )
      const statuses = main.map(({ status }) => status)
      const ready = statuses.every((status) => status.ready) ? 'True' : 'False'
      if (condition?.status !== ready)
        condition = { type: 'Ready', status: ready, lastTransitionTime: new Date().toISOString() }
      await this.#report(pod, {
        phase: phaseOf(statuses, restartPolicy),
        conditions: [condition, ...SET_UP],
        initContainerStatuses: init.map(({ status }) => status),
        containerStatuses: statuses,
      })
      for (const container of behaviours.keys()) {
        const { status } = [...init, ...main].find((it) => it.status.name === container.name) ?? {}
        const warning = status && warningOf(container, status)
        if (warning) await this.#warn(pod, ...warning, container)
      }
      const next = Math.min(...[...init, ...main].map(({ until }) => until ?? Infinity))
      if (next === Infinity) return
      await pause(startedAt + next - Date.now())
    }
  }

  #behaviourFor(pod: Pod, container: ContainerSpec): ReturnType<typeof behaviourOf> {
    if (behaviourOf(container) !== 'fails-once') return behaviourOf(container)
    const key = `${pod.metadata.namespace}/${container.image}`
    if (this.#failedOnce.has(key)) return 'ready'
    this.#failedOnce.add(key)
    return 'fail'
  }

  async #unschedulable(pod: Pod): Promise<object | undefined> {
    const because = (reason: string): object => ({
      conditions: [
        {
          type: 'PodScheduled',
          status: 'False',
          reason: 'Unschedulable',
          message: `0/1 nodes are available: ${reason}.`,
        },
      ],
    })
    if (pod.spec?.nodeSelector) return because("1 node(s) didn't match Pod's node affinity/selector")
    for (const { persistentVolumeClaim } of pod.spec?.volumes ?? []) {
      if (!persistentVolumeClaim) continue
      const claim = await this.#find(pod, 'PersistentVolumeClaim', persistentVolumeClaim.claimName)
      if (!claim) return because(`persistentvolumeclaim "${persistentVolumeClaim.claimName}" not found`)
      if (claim.status?.phase !== 'Bound') return because('pod has unbound immediate PersistentVolumeClaims')
    }
    return undefined
  }

  async #unconfigured(pod: Pod): Promise<object | undefined> {
    const { containers = [], volumes = [] } = pod.spec ?? {}
    const stuck = (reason: string, message?: string): object => ({
      containerStatuses: containers.map((container) => waiting(container, reason, message)),
    })
    for (const { name, configMap } of volumes) {
      if (!configMap || (await this.#find(pod, 'ConfigMap', configMap.name))) continue
      await this.#warn(
        pod,
        'FailedMount',
        `MountVolume.SetUp failed for volume "${name}" : configmap "${configMap.name}" not found`,
      )
      return stuck('ContainerCreating')
    }
    for (const { secretRef } of containers.flatMap((container) => container.envFrom ?? [])) {
      if (!secretRef || (await this.#find(pod, 'Secret', secretRef.name))) continue
      return stuck('CreateContainerConfigError', `secret "${secretRef.name}" not found`)
    }
    return undefined
  }

  async #stop(pod: Pod): Promise<void> {
    if (!['Succeeded', 'Failed'].includes(pod.status?.phase ?? ''))
      await this.#report(pod, { phase: 'Failed' })
    const body = JSON.stringify({ gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } })
    await this.cluster.connection.api.json({ method: 'DELETE', path: pathOf(pod), body }, this.cluster.signal)
  }

  #find(pod: Pod, kind: string, name: string): Promise<KubeObject<unknown, { phase?: string }> | undefined> {
    return this.cluster.get({ group: '', kind, namespace: pod.metadata.namespace ?? '', name })
  }

  async #report(pod: Pod, status: object): Promise<void> {
    await send(this.cluster, 'PATCH', `${pathOf(pod)}/status`, {
      metadata: { uid: pod.metadata.uid },
      status,
    })
  }

  async #warn(pod: Pod, reason: string, message: string, container?: ContainerSpec): Promise<void> {
    const { namespace, name } = refOf(pod)
    const list = container && pod.spec?.initContainers?.includes(container) ? 'initContainers' : 'containers'
    const fieldPath = container && `spec.${list}{${container.name}}`
    const event = {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { namespace, name: `${pod.metadata.uid}.${reason.toLowerCase()}` },
      involvedObject: { apiVersion: 'v1', kind: 'Pod', namespace, name, uid: pod.metadata.uid, fieldPath },
      type: 'Warning',
      reason,
      message,
      lastTimestamp: new Date().toISOString(),
    }
    await this.cluster.apply(event)
  }
}

/** Between two runs, the present log is that of the last one. */
function logOf(container: ContainerSpec, previous: boolean, isDown: boolean): string {
  const crashes = ['crash', 'oom', 'flap', 'dies'].includes(behaviourOf(container))
  const fails = crashes ? previous || isDown : behaviourOf(container).startsWith('fail')
  const failure = settingOf(container, 'LOG') ?? 'connecting to postgres:5432\nFATAL: DATABASE_URL is not set'
  return `starting ${container.image}\n${fails ? `${failure}\n` : ''}`
}

function phaseOf(statuses: ContainerStatus[], restartPolicy?: string): string {
  const exits = statuses.map((status) => status.state?.terminated?.exitCode)
  if (restartPolicy !== 'Always' && exits.every((code) => code !== undefined))
    return exits.some(Boolean) ? 'Failed' : 'Succeeded'
  return statuses.some((status) => status.state?.waiting && !status.lastState) ? 'Pending' : 'Running'
}

function waiting({ name, image }: ContainerSpec, reason: string, message?: string): ContainerStatus {
  return { name, image, ready: false, restartCount: 0, state: { waiting: { reason, message } } }
}

function pathOf({ metadata }: Pod): string {
  return `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`
}

function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, Math.max(1, ms)).unref())
}
