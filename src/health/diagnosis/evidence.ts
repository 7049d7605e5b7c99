import { sleep } from '../../base/clock.js'
import { clip } from '../../base/text.js'
import { hasStatus, tolerate } from '../../clients/http/api-error.js'
import { refOf, type KubeObject } from '../../model/objects.js'
import type { Pod } from '../../model/pods.js'
import type { Diagnosis } from '../../model/report.js'
import type { ResourceReader, Watcher } from '../resource-reader.js'
import type { Trouble } from './troubles.js'

const LOG_LINES = 30
const MOST_LINE_LENGTH = 500
const MOST_EVENTS = 5
/** Red waits no longer than this for a log. */
const PATIENCE_MS = 5_000

/** Fetches a container's log as soon as it fails, since a hook's pod may be gone by the time of the verdict. */
export class Evidence {
  readonly #logs = new Map<string, { run: string; text?: string }>()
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
      const [text] = await Promise.all([reading, this.#learnSecrets(pod)])
      // The kubelet answers so for a container that it has removed, and an earlier run's log then tells more.
      if (text.startsWith('unable to retrieve container logs')) return
      // Redacted first, so that no cut leaves half a secret.
      const lines = this.task.secrets.redact(text).trimEnd().split('\n')
      const entry = this.#logs.get(key)
      if (entry && text) entry.text = lines.map((line) => clip(line, MOST_LINE_LENGTH)).join('\n')
    } catch (error) {
      // The verdict stands without a log, and the pod may simply be gone.
      if (hasStatus(error, 403))
        this.task.warn(
          `With ${this.reader.logPermission}, the diagnosis would show the failing container's log.`,
        )
    }
  }

  /** A crashing program often prints its settings. */
  async #learnSecrets(pod: Pod): Promise<void> {
    const { namespace } = refOf(pod)
    const learn = async (name: string): Promise<void> => {
      const secret = await this.reader
        .get<KubeObject & { data?: object }>({ group: '', kind: 'Secret', namespace, name })
        .catch(tolerate(403))
      if (secret) this.task.secrets.addValuesOf(secret)
    }
    await Promise.all(secretsUsedBy(pod).map(learn))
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
