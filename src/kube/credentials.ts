import type { Clock } from '../base/clock.js'
import { Refusal } from '../base/errors.js'
import type { Secrets } from '../base/secrets.js'
import { readNamedFile, readPem, type Credential } from './key-material.js'
import type { KubeContext, KubeUser } from './kubeconfig.js'

export interface CredentialOptions {
  env: NodeJS.ProcessEnv
  clock: Clock
  secrets: Secrets
  /** Replaces the kubeconfig's user. */
  mintToken?: () => Promise<string>
}

const TOKEN_FILE_LIFE_MS = 60_000
const MOST_RENEWAL_LEAD_MS = 30_000

/** Obtains a credential once for all concurrent requests, and again when it expires or is rejected. */
export class Credentials {
  #pending?: Promise<Credential>
  #held?: { credential: Credential; renewAt: number }

  constructor(
    private readonly context: KubeContext,
    private readonly options: CredentialOptions,
  ) {}

  get(): Promise<Credential> {
    if (this.#held && this.options.clock.now() < this.#held.renewAt)
      return Promise.resolve(this.#held.credential)
    return (this.#pending ??= this.#renew().finally(() => (this.#pending = undefined)))
  }

  reject(credential: Credential): void {
    if (this.#held?.credential === credential) this.#held = undefined
  }

  async #renew(): Promise<Credential> {
    const { clock, secrets } = this.options
    const credential = await this.#obtain()
    for (const secret of [credential.token, credential.basic, credential.key]) secrets.addCredential(secret)
    const life = (credential.expiresAt ?? Infinity) - clock.now()
    this.#held = { credential, renewAt: clock.now() + life - Math.min(MOST_RENEWAL_LEAD_MS, life / 5) }
    return credential
  }

  async #obtain(): Promise<Credential> {
    const { user, cluster } = this.context
    const { mintToken, env, clock } = this.options
    if (mintToken) {
      const token = await mintToken()
      return { token, expiresAt: expiryOf(token) }
    }
    const certificate = {
      cert: readPem(user.certData, user.certFile, 'client certificate'),
      key: readPem(user.keyData, user.keyFile, 'client key'),
    }
    if (user.tokenFile) {
      const token = readNamedFile(user.tokenFile, 'token').trim()
      return { ...certificate, token, expiresAt: clock.now() + TOKEN_FILE_LIFE_MS }
    }
    if (user.token) return { ...certificate, token: String(user.token).trim() }
    if (user.exec) {
      const { runExecPlugin } = await import('./exec-plugin.js')
      return { ...certificate, ...(await runExecPlugin(user.exec, cluster, env)) }
    }
    if (user.authProvider) return { ...certificate, token: providedToken(user) }
    if (!user.username) return certificate
    return { ...certificate, basic: Buffer.from(`${user.username}:${user.password}`).toString('base64') }
  }
}

function providedToken({ authProvider }: KubeUser): string {
  const token = authProvider?.config?.['id-token']
  if (token) return token
  throw new Refusal(
    `The kubeconfig uses the retired auth-provider "${authProvider?.name}". Use its exec plugin instead.`,
  )
}

function expiryOf(jwt: string): number | undefined {
  const claims = Buffer.from(jwt.split('.')[1] ?? '', 'base64url').toString()
  const { exp } = JSON.parse(claims) as { exp?: number }
  return exp && exp * 1000
}
