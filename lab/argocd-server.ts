import { request } from 'node:https'
import { text } from 'node:stream/consumers'
import type { Cluster } from '../src/clients/kube/cluster.js'
import type { KubeObject, Ref } from '../src/model/objects.js'
import type { KeyPair } from './certificates.js'
import { DEX_CONNECTOR } from './dex.js'

export interface ArgoServer {
  /** Its URL. The lab's authority is its certificate. */
  server: string
  /** `admin` may do anything, `deployer` may get and sync Applications, and `reader` may only get them. */
  tokens: Record<keyof typeof ACCOUNTS, string>
}

/** An OIDC token with this subject is exchanged for the deployer's rights. */
export const DEX_SUBJECT = 'repo:lab/shop:ref:refs/heads/main'

/** The name `admin` is taken by an account that cannot have tokens. */
const ACCOUNTS = { admin: 'operator', deployer: 'deployer', reader: 'reader' }
const POLICY = `
g, operator, role:admin
p, role:deployer, applications, get, */*, allow
p, role:deployer, applications, sync, */*, allow
g, deployer, role:deployer
g, ${DEX_SUBJECT}, role:deployer
p, reader, applications, get, */*, allow
`

/** What argocd-cm needs for log-in. */
export function loginSettings(server: string): Record<string, string> {
  return {
    url: server,
    'dex.config': JSON.stringify({
      connectors: [{ type: 'oidc', id: DEX_CONNECTOR, name: 'GitHub', config: {} }],
    }),
    // The default from 3.0.
    'server.rbac.log.enforce.enable': 'true',
    ...Object.fromEntries(Object.values(ACCOUNTS).map((name) => [`accounts.${name}`, 'apiKey'])),
  }
}

export function serverObjects({ cert, key }: KeyPair): KubeObject[] {
  const policy = { data: { 'policy.csv': POLICY } }
  const certificate = { stringData: { 'tls.crt': cert, 'tls.key': key } }
  return [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: settingNamed('argocd-rbac-cm'), ...policy },
    { apiVersion: 'v1', kind: 'Secret', metadata: settingNamed('argocd-server-tls'), ...certificate },
  ]
}

export function settingNamed(name: string): KubeObject['metadata'] {
  return { name, namespace: 'argocd', labels: { 'app.kubernetes.io/part-of': 'argocd' } }
}

/** Logs in with the password that the server made for itself, and has it issue each account's token. */
export async function issueTokens(
  cluster: Cluster,
  server: string,
  ca: string,
): Promise<ArgoServer['tokens']> {
  const ref: Ref = { group: '', kind: 'Secret', namespace: 'argocd', name: 'argocd-initial-admin-secret' }
  const secret = await cluster.get<KubeObject & { data: { password: string } }>(ref)
  const password = atob(secret?.data.password ?? '')
  const post = async (path: string, body: object, token?: string): Promise<string> =>
    (await callServer<{ token: string }>({ server, ca, token }, 'POST', path, body)).token
  const session = await post('/api/v1/session', { username: 'admin', password })
  const issue = (account: string): Promise<string> => post(`/api/v1/account/${account}/token`, {}, session)
  return {
    admin: await issue(ACCOUNTS.admin),
    deployer: await issue(ACCOUNTS.deployer),
    reader: await issue(ACCOUNTS.reader),
  }
}

export function callServer<T>(
  { server, ca, token }: { server: string; ca: string; token?: string },
  method: string,
  path: string,
  body?: object,
): Promise<T> {
  const headers = { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) }
  return new Promise<string>((resolve, reject) => {
    const sent = request(server + path, { method, ca, headers }, (response) => {
      const settle = (answer: string): void =>
        response.statusCode === 200 ? resolve(answer) : reject(new Error(`${method} ${path}: ${answer}`))
      text(response).then(settle, reject)
    })
    sent.on('error', reject).end(body && JSON.stringify(body))
  }).then((answer) => JSON.parse(answer) as T)
}
