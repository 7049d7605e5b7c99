import spawn from 'cross-spawn'
import type { ChildProcessWithoutNullStreams } from 'node:child_process'
import { once } from 'node:events'
import { text } from 'node:stream/consumers'
import { abortable } from '../../base/clock.js'
import { withoutInputs } from '../../base/environment.js'
import { codeOf, Refusal } from '../../base/errors.js'
import { Secrets } from '../../base/secrets.js'
import { clip } from '../../base/text.js'
import { authorityOf, type Credential } from './key-material.js'
import type { ExecConfig, KubeCluster } from './kubeconfig.js'

interface ExecStatus {
  token?: string
  clientCertificateData?: string
  clientKeyData?: string
  expirationTimestamp?: string
}

const TIME_LIMIT_MS = 30_000

export async function runExecPlugin(
  exec: ExecConfig,
  cluster: KubeCluster,
  env: NodeJS.ProcessEnv,
  timeLimitMs = TIME_LIMIT_MS,
): Promise<Credential> {
  if (!exec.command) throw new Refusal("The kubeconfig's exec plugin has no command.")
  const refusal = (why: string): Refusal =>
    new Refusal(`The kubeconfig's exec plugin "${exec.command}" ${why}`)
  // Node's own spawn cannot start a .cmd, which is what gcloud and az are on Windows.
  const child = spawn(exec.command, (exec.args ?? []).map(String), {
    env: {
      ...withoutInputs(env),
      ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: execInfo(exec, cluster),
    },
  }) as ChildProcessWithoutNullStreams
  child.stdin.end()
  const limit = AbortSignal.timeout(timeLimitMs)
  const running = Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')])
  const [stdout, stderr] = await abortable(running, limit).catch((error: unknown) => {
    if (codeOf(error) === 'ENOENT')
      throw refusal(`is not installed. ${exec.installHint ?? 'Install it in an earlier step.'}`)
    if (!limit.aborted) throw refusal(`could not be started (${codeOf(error)}).`)
    child.kill('SIGKILL')
    throw refusal(`gave no answer within ${timeLimitMs / 1000}s. It cannot ask for a login here.`)
  })
  if (child.exitCode !== 0)
    throw refusal(`failed (${child.exitCode ?? child.signalCode}): ${withoutSettings(stderr.trim(), exec)}`)

  const status = parseStatus(stdout)
  if (!status?.token && !status?.clientKeyData)
    throw refusal('printed no ExecCredential with a token or key.')
  return {
    token: status.token,
    expiresAt: status.expirationTimestamp ? Date.parse(status.expirationTimestamp) : undefined,
    ...(status.clientKeyData && { cert: status.clientCertificateData, key: status.clientKeyData }),
  }
}

function execInfo(exec: ExecConfig, cluster: KubeCluster): string {
  const authority = authorityOf(cluster)
  const about = {
    server: cluster.server,
    'certificate-authority-data': authority && Buffer.from(authority).toString('base64'),
    'tls-server-name': cluster.tlsServerName,
    'insecure-skip-tls-verify': cluster.skipTLSVerify,
    'proxy-url': cluster.proxyUrl,
    config: cluster.execConfig,
  }
  return JSON.stringify({
    apiVersion: exec.apiVersion,
    kind: 'ExecCredential',
    spec: { interactive: false, cluster: exec.provideClusterInfo ? about : undefined },
  })
}

/** Any of them may be a secret, but most are words such as a region, which other text should keep. */
function withoutSettings(printed: string, { env, args }: ExecConfig): string {
  const flags = (args ?? []).join('\0').matchAll(/(?:secret|token|pass|key)[\w-]*[=\0](?!-)([^\0]+)/gi)
  const settings = new Secrets()
  settings.addValuesOf({
    stringData: [...(env ?? []).map(({ value }) => value), ...[...flags].map(([, value]) => value)],
  })
  return clip(settings.redact(printed), 500)
}

function parseStatus(stdout: string): ExecStatus | undefined {
  try {
    return (JSON.parse(stdout) as { status?: ExecStatus }).status
  } catch {
    // The parser's message would quote the credential.
    return undefined
  }
}
