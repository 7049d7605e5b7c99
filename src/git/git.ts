import type { Secrets } from '../base/secrets.js'
import { basicAuthOf, remoteFor, type Credential } from './remote.js'
import { Repository } from './repository.js'
import type { Surroundings } from './store.js'

/** The repositories that a run reads or writes. Nothing is fetched or stored until one is used. */
export class Git {
  readonly #repositories = new Map<string, Repository>()

  constructor(
    private readonly credentials: readonly Credential[],
    private readonly surroundings: Surroundings,
    private readonly secrets: Secrets,
  ) {}

  /** The same object for each spelling that leads to the same place. */
  repository(url: string): Repository {
    const remote = remoteFor(url, this.credentials)
    const token = remote.credential?.token
    if (token) for (const form of [token, basicAuthOf(token)]) this.secrets.addCredential(form)
    const key = remote.url.replace(/(\.git)?\/*$/, '')
    const repository = this.#repositories.get(key) ?? new Repository(remote, this.surroundings)
    this.#repositories.set(key, repository)
    return repository
  }
}
