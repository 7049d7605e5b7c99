import { randomBytes } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { stringify } from 'yaml'
import { connectAs, kubeconfigFor } from './admin.js'
import { makeAuthority, type KeyPair } from './certificates.js'
import type { LabContext } from './lab.js'
import { freeAddress, freePort, LOOPBACK } from './loopback.js'
import { OIDC_AUDIENCE, startOidcIssuer } from './oidc-issuer.js'

export interface Kubernetes {
  server: string
  token: string
  authority: KeyPair
  issuer: string
  /** The administrator's. */
  kubeconfig: string
}

export async function startKubernetes({ folder, bin, processes }: LabContext): Promise<Kubernetes> {
  const save = (name: string, text: string): string => {
    writeFileSync(join(folder, name), text)
    return join(folder, name)
  }
  const [etcd, peer, port] = [
    `http://${await freeAddress()}`,
    `http://${await freeAddress()}`,
    await freePort(),
  ]
  processes.start('etcd', join(bin, 'etcd'), [
    `--data-dir=${join(folder, 'etcd')}`,
    `--listen-client-urls=${etcd}`,
    `--advertise-client-urls=${etcd}`,
    `--listen-peer-urls=${peer}`,
    `--initial-advertise-peer-urls=${peer}`,
    `--initial-cluster=default=${peer}`,
    '--unsafe-no-fsync',
  ])

  const authority = await makeAuthority()
  const [cert, key] = [save('lab.crt', authority.cert), save('lab.key', authority.key)]
  const token = randomBytes(24).toString('hex')
  const issuer = await startOidcIssuer(authority)
  const server = `https://${LOOPBACK}:${port}`
  const cluster = { server, 'certificate-authority-data': Buffer.from(authority.cert).toString('base64') }
  const kubeconfig = save('kubeconfig', stringify(kubeconfigFor(cluster, { token })))

  await processes.answers('etcd', `${etcd}/health`)
  processes.start('kube-apiserver', join(bin, 'kube-apiserver'), [
    `--etcd-servers=${etcd}`,
    `--bind-address=${LOOPBACK}`,
    `--advertise-address=${LOOPBACK}`,
    `--secure-port=${port}`,
    '--endpoint-reconciler-type=none',
    `--tls-cert-file=${cert}`,
    `--tls-private-key-file=${key}`,
    `--client-ca-file=${cert}`,
    `--service-account-key-file=${key}`,
    `--service-account-signing-key-file=${key}`,
    `--service-account-issuer=${server}`,
    `--token-auth-file=${save('tokens.csv', `${token},admin,admin,system:masters\n`)}`,
    `--authentication-config=${save('authentication.yaml', stringify(trusting(issuer, authority.cert)))}`,
    '--authorization-mode=RBAC',
    '--service-cluster-ip-range=10.96.0.0/16',
    '--kubelet-preferred-address-types=Hostname,InternalIP',
    '--disable-admission-plugins=TaintNodesByCondition',
  ])
  await processes.ready('kube-apiserver', () => isReady(kubeconfig))

  processes.start('kube-controller-manager', join(bin, 'kube-controller-manager'), [
    `--kubeconfig=${kubeconfig}`,
    '--secure-port=0',
    '--leader-elect=false',
    '--controllers=*,-node-lifecycle-controller',
    `--service-account-private-key-file=${key}`,
    `--flex-volume-plugin-dir=${join(folder, 'volume-plugins')}`,
    '--kube-api-qps=500',
    '--kube-api-burst=1000',
  ])
  return { server, token, authority, issuer, kubeconfig }
}

export async function isReady(kubeconfig: string): Promise<boolean> {
  const { connection, signal } = connectAs(kubeconfig)
  return (await connection.api.text({ method: 'GET', path: '/readyz' }, signal, false)) === 'ok'
}

function trusting(url: string, certificateAuthority: string): object {
  const claimMappings = { username: { claim: 'sub', prefix: 'github:' } }
  return {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'AuthenticationConfiguration',
    jwt: [{ issuer: { url, certificateAuthority, audiences: [OIDC_AUDIENCE] }, claimMappings }],
  }
}
