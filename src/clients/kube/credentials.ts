import type { Clock } from '../../base/clock.js'
import { Refusal } from '../../base/errors.js'
import type { Secrets } from '../../base/secrets.js'
import { Renewed } from '../http/renewed.js'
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

export class Credentials extends Renewed<Credential> {
  constructor(context: KubeContext, options: CredentialOptions) {
    super(options.clock, async () => {
      const credential = await obtain(context, options)
      for (const secret of [credential.token, credential.basic, credential.key])
        options.secrets.addCredential(secret)
      return credential
    })
  }
}

async function obtain(
  { user, cluster }: KubeContext,
  { mintToken, env, clock }: CredentialOptions,
): Promise<Credential> {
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
