import { abortable } from '../../base/clock.js'
import { messageOf } from '../../base/errors.js'
import type { Secrets } from '../../base/secrets.js'
import { duration } from '../../base/text.js'
import type { Relation } from '../../model/revisions.js'
import { basicAuthOf, remoteFor, type Credential } from './remote.js'
import { Repository } from './repository.js'
import type { GitEnvironment } from './store.js'

/** A host that only the cluster can reach may never answer. */
const PATIENCE_MS = 45_000

/** The repositories that a run reads or writes. Nothing is fetched or stored until one is used. */
export class Git {
  readonly #repositories = new Map<string, Repository>()

  constructor(
    private readonly credentials: readonly Credential[],
    private readonly environment: GitEnvironment,
    private readonly secrets: Secrets,
  ) {}

  /** The same object for each spelling that leads to the same place. */
  repository(url: string): Repository {
    const remote = remoteFor(url, this.credentials)
    const token = remote.credential?.token
    if (token) for (const form of [token, basicAuthOf(token)]) this.secrets.addCredential(form)
    const key = remote.url.replace(/(\.git)?\/*$/, '')
    const repository = this.#repositories.get(key) ?? new Repository(remote, this.environment)
    this.#repositories.set(key, repository)
    return repository
  }

  /** For branches whose files will be needed. Whatever goes wrong here is left to that need to find. */
  anticipate(branches: readonly { url: string; revision: string }[]): void {
    void Promise.allSettled(
      branches.map(async ({ url, revision }) => this.repository(url).anticipate(revision)),
    )
  }

  /** Whether `wanted` is in the history of `observed`, and still in force there. */
  readonly relation = async (url: string, wanted: string, observed: string): Promise<Relation> => {
    const patience = AbortSignal.timeout(PATIENCE_MS)
    try {
      const repository = this.repository(url)
      const relate = async (): Promise<Relation> =>
        repository.history.relation(wanted, (await repository.resolve(observed)).commit)
      return await abortable(relate(), patience)
    } catch (error) {
      const why = patience.aborted
        ? `Git got no history from ${url} in ${duration(PATIENCE_MS)}`
        : messageOf(error)
      return { is: 'unknown', why: why.replace(/\.$/, '') }
    }
  }
}
