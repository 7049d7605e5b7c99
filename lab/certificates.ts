import { generate } from 'selfsigned'
import { LOOPBACK } from './loopback.js'

export interface KeyPair {
  cert: string
  key: string
}

/** A name that only `tls-server-name` can make use of, since it resolves to nothing. */
export const SERVER_NAME = 'api.lab.invalid'

/** One self-signed pair serves TLS, signs service-account tokens, and is the authority for client certificates. */
export async function makeAuthority(): Promise<KeyPair> {
  const pems = await generate([{ name: 'commonName', value: 'gitops-sync lab' }], {
    algorithm: 'sha256',
    notBeforeDate: new Date(Date.now() - 3_600_000),
    extensions: [
      { name: 'basicConstraints', cA: true },
      {
        name: 'subjectAltName',
        altNames: [
          { type: 7, ip: LOOPBACK },
          { type: 2, value: SERVER_NAME },
        ],
      },
    ],
  })
  return { cert: pems.cert, key: pems.private }
}

export async function makeAdminCertificate(authority: KeyPair): Promise<KeyPair> {
  const subject = [
    { name: 'commonName', value: 'certificate-user' },
    { name: 'organizationName', value: 'system:masters' },
  ]
  const pems = await generate(subject, {
    algorithm: 'sha256',
    notBeforeDate: new Date(Date.now() - 3_600_000),
    ca: authority,
    extensions: [{ name: 'extKeyUsage', clientAuth: true }],
  })
  return { cert: pems.cert, key: pems.private }
}
