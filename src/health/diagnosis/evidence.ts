import { sleep } from '../../base/clock.js'
import { clip, joinNames } from '../../base/text.js'
import { hasStatus, tolerate } from '../../clients/http/api-error.js'
import { refOf, type KubeObject } from '../../model/objects.js'
import type { Pod } from '../../model/pods.js'
import type { Diagnosis } from '../../model/report.js'
import type { ResourceReader, Watcher } from '../resource-reader.js'
import type { Trouble } from './troubles.js'

const LOG_LINES = 30
const MOST_LINE_LENGTH = 500
const MOST_EVENTS = 5
/** The kubelet's answers for a container that it has removed. */
const NO_LOG = /^(unable to retrieve container logs|failed to (try resolving symlinks|open log file))/
/** Red waits no longer than this for a log. */
const PATIENCE_MS = 5_000

/** Fetches a container's log as soon as it fails, since a hook's pod may be gone by the time of the verdict. */
export class Evidence {
  readonly #logs = new Map<string, { run: string; text?: string; withheld?: string }>()
  readonly #fetching = new Set<Promise<void>>()

  constructor(
    private readonly task: Watcher,
    private readonly reader: ResourceReader,
  ) {}

  /** The log fills in when it arrives, even after the trouble's pods are gone. */
  collect(subject: string, trouble: Trouble): () => Diagnosis {
    const { cause, summary, container, pods } = trouble
    const key = `${subject} ${cause} ${container}`
    const [pod] = pods
    const run = `${pod?.metadata.uid} ${summary}`
    if (pod && trouble.log && this.task.settings.logs && this.#logs.get(key)?.run !== run) {
      this.#logs.set(key, { ...this.#logs.get(key), run })
      const fetching = this.#fetch(key, pod, trouble).finally(() => this.#fetching.delete(fetching))
      this.#fetching.add(fetching)
      this.task.wakeup.background(fetching)
    }
    const events = trouble.events.map((event) => `${event.reason}: ${event.message}`)
    return () => ({
      cause,
      summary,
      container,
      pods: pods.map(({ metadata }) => metadata.name),
      events: [...new Set(events)].slice(-MOST_EVENTS),
      log: this.#logs.get(key)?.text,
      logWithheld: this.#logs.get(key)?.withheld,
    })
  }

  async arrived(): Promise<void> {
    if (this.#fetching.size === 0) return
    await Promise.race([Promise.all(this.#fetching), sleep(this.task.clock, PATIENCE_MS, this.task.signal)])
  }

  async #fetch(key: string, pod: Pod, { container = '', log }: Trouble): Promise<void> {
    try {
      const reading = this.reader.log(refOf(pod), {
        container,
        previous: log === 'previous',
        lines: LOG_LINES,
      })
      const [text, unknown] = await Promise.all([reading, this.#learnSecrets(pod)])
      const entry = this.#logs.get(key)
      // An earlier run's log then tells more.
      if (!entry || !text || NO_LOG.test(text)) return
      if (unknown.length > 0 && this.task.settings.logs === 'auto') {
        const { namespace, name } = refOf(pod)
        const command = `kubectl logs -n ${namespace} ${name} -c ${container}${log === 'previous' ? ' --previous' : ''}`
        const where = this.reader.masksSecrets ? `in Argo CD, or with "${command}"` : `with "${command}"`
        entry.withheld = `Its log is not shown, since it may hold values of ${joinNames(unknown)}, which this step cannot read. Read it ${where}, or set "logs: true" to show it here.`
        return
      }
      // Redacted first, so that no cut leaves half a secret.
      const lines = this.task.secrets.redact(text).trimEnd().split('\n')
      entry.text = lines.map((line) => clip(line, MOST_LINE_LENGTH)).join('\n')
    } catch (error) {
      // The verdict stands without a log, and the pod may simply be gone.
      if (hasStatus(error, 403))
        this.task.warn(
          `With ${this.reader.logPermission}, the diagnosis would show the failing container's log.`,
        )
    }
  }

  /** A crashing program often prints its settings. Gives the sources of secrets that stay unknown. */
  async #learnSecrets(pod: Pod): Promise<string[]> {
    const { namespace } = refOf(pod)
    const learn = async (name: string): Promise<string[]> => {
      const unknown = [`Secret ${name}`]
      if (this.reader.masksSecrets) return unknown
      try {
        const secret = await this.reader.get<KubeObject & { data?: object }>({
          group: '',
          kind: 'Secret',
          namespace,
          name,
        })
        if (secret) this.task.secrets.addValuesOf(secret)
        return []
      } catch (error) {
        return tolerate(403)(error) ?? unknown
      }
    }
    const stores = (pod.spec?.volumes ?? []).flatMap(({ csi }) =>
      csi?.driver.includes('secret') ? `a volume of ${csi.driver}` : [],
    )
    return [...(await Promise.all(secretsUsedBy(pod).map(learn))).flat(), ...stores]
  }
}

function secretsUsedBy({ spec }: Pod): string[] {
  const containers = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])]
  const names = [
    ...containers.flatMap(({ env = [] }) => env.map(({ valueFrom }) => valueFrom?.secretKeyRef?.name)),
    ...containers.flatMap(({ envFrom = [] }) => envFrom.map(({ secretRef }) => secretRef?.name)),
    ...(spec?.volumes ?? []).flatMap(({ secret, projected }) => [
      secret?.secretName,
      ...(projected?.sources ?? []).map((source) => source.secret?.name),
    ]),
  ]
  return [...new Set(names)].filter((name) => name !== undefined)
}
