import type { Cluster } from '@kubernetes/client-node/dist/config_types.js'
import { execFile, type ExecFileException } from 'node:child_process'
import { promisify } from 'node:util'
import { withoutInputs } from '../base/environment.js'
import { Refusal } from '../base/errors.js'
import { clip } from '../base/text.js'
import type { Credential } from './credentials.js'
import type { ExecConfig } from './kubeconfig.js'

interface ExecStatus {
  token?: string
  clientCertificateData?: string
  clientKeyData?: string
  expirationTimestamp?: string
}

const TIME_LIMIT_MS = 30_000

export async function runExecPlugin(
  exec: ExecConfig,
  cluster: Cluster,
  env: NodeJS.ProcessEnv,
  timeLimitMs = TIME_LIMIT_MS,
): Promise<Credential> {
  if (!exec.command) throw new Refusal("The kubeconfig's exec plugin has no command.")
  const running = promisify(execFile)(exec.command, (exec.args ?? []).map(String), {
    timeout: timeLimitMs,
    killSignal: 'SIGKILL',
    env: {
      ...withoutInputs(env),
      ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: execInfo(exec, cluster),
    },
  })
  running.child.stdin?.end()
  const { stdout } = await running.catch((error: ExecFileException) => {
    throw new Refusal(`The kubeconfig's exec plugin "${exec.command}" ${failure(error, exec, timeLimitMs)}`)
  })

  const status = parseStatus(stdout)
  if (!status?.token && !status?.clientKeyData) {
    throw new Refusal(
      `The kubeconfig's exec plugin "${exec.command}" printed no ExecCredential with a token or key.`,
    )
  }
  return {
    token: status.token,
    expiresAt: status.expirationTimestamp ? Date.parse(status.expirationTimestamp) : undefined,
    ...(status.clientKeyData && { cert: status.clientCertificateData, key: status.clientKeyData }),
  }
}

function execInfo(exec: ExecConfig, cluster: Cluster): string {
  const about = {
    server: cluster.server,
    'certificate-authority-data': cluster.caData,
    'tls-server-name': cluster.tlsServerName,
    'insecure-skip-tls-verify': cluster.skipTLSVerify,
    'proxy-url': cluster.proxyUrl,
  }
  return JSON.stringify({
    apiVersion: exec.apiVersion,
    kind: 'ExecCredential',
    spec: { interactive: false, cluster: exec.provideClusterInfo ? about : undefined },
  })
}

function failure(error: ExecFileException, exec: ExecConfig, timeLimitMs: number): string {
  if (error.code === 'ENOENT')
    return `is not installed. ${exec.installHint ?? 'Install it in an earlier step.'}`
  if (error.killed) return `gave no answer within ${timeLimitMs / 1000}s. It cannot ask for a login here.`
  return `failed (${error.code}): ${clip(error.stderr?.trim() ?? '', 500)}`
}

function parseStatus(stdout: string): ExecStatus | undefined {
  try {
    return (JSON.parse(stdout) as { status?: ExecStatus }).status
  } catch {
    // The parser's message would quote the credential.
    return undefined
  }
}
