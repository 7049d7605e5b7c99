import { existsSync, readFileSync, statSync } from 'node:fs'
import { isIPv6 } from 'node:net'
import { homedir } from 'node:os'
import { delimiter, join } from 'node:path'
import { Refusal } from '../../base/errors.js'
import type { Secrets } from '../../base/secrets.js'
import { decode } from '../../base/text.js'

export interface KubeconfigText {
  text: string
  path?: string
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount'
const MOST_BYTES = 8 * 1024 * 1024

/** Turns the `kubeconfig` input (contents, base64, a path, or undefined for auto) into texts. */
export function findKubeconfig(
  input: string | undefined,
  env: NodeJS.ProcessEnv,
  secrets: Secrets,
  serviceAccount = SERVICE_ACCOUNT,
): KubeconfigText[] {
  const home = env.HOME ?? homedir()
  if (input === undefined) return findAmbient(env, home, serviceAccount)

  const path = input.replace(/^~(?=\/)/, home)
  if (existsSync(path)) return [readKubeconfig(path)]
  if (/:\s|^\s*\{/.test(input)) return [{ text: input }]

  const packed = input.replace(/\s/g, '')
  const bytes = Buffer.from(packed, 'base64')
  // Without its zero bytes, UTF-16 from PowerShell reads like ASCII.
  if (/^[\w+/-]+=*$/.test(packed) && Buffer.from(bytes.filter(Boolean)).includes('clusters')) {
    secrets.addCredential(packed)
    return [{ text: decode(bytes, 'The base64 kubeconfig') }]
  }
  // The value stays out of the message: it may be a token pasted by mistake.
  throw new Refusal(
    '"kubeconfig" is neither a kubeconfig, nor base64 of one, nor the path of a file that exists.',
  )
}

function findAmbient(env: NodeJS.ProcessEnv, home: string, serviceAccount: string): KubeconfigText[] {
  if (env.KUBECONFIG) {
    const files = env.KUBECONFIG.split(delimiter).filter((file) => file && existsSync(file))
    if (files.length > 0) return files.map(readKubeconfig)
    throw new Refusal('KUBECONFIG names no file that exists. It takes paths; contents go in "kubeconfig".')
  }
  const usual = join(home, '.kube', 'config')
  if (existsSync(usual)) return [readKubeconfig(usual)]
  if (env.KUBERNETES_SERVICE_HOST && existsSync(join(serviceAccount, 'token'))) {
    return [podKubeconfig(env.KUBERNETES_SERVICE_HOST, env.KUBERNETES_SERVICE_PORT ?? '443', serviceAccount)]
  }
  throw new Refusal('No cluster is configured: set "kubeconfig", or provide KUBECONFIG or ~/.kube/config.')
}

function readKubeconfig(path: string): KubeconfigText {
  const stats = statSync(path)
  if (stats.isDirectory()) throw new Refusal(`The kubeconfig ${path} is a folder, not a file.`)
  if (stats.size > MOST_BYTES) throw new Refusal(`The kubeconfig ${path} is larger than the limit of 8 MiB.`)
  return { text: decode(readFileSync(path), `The kubeconfig ${path}`), path }
}

function podKubeconfig(host: string, port: string, folder: string): KubeconfigText {
  const name = 'in-cluster'
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`
  const namespace = readFileSync(join(folder, 'namespace'), 'utf8').trim()
  const text = JSON.stringify({
    clusters: [{ name, cluster: { server, 'certificate-authority': join(folder, 'ca.crt') } }],
    users: [{ name, user: { tokenFile: join(folder, 'token') } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
  })
  return { text }
}
