import { readFileSync } from 'node:fs'
import { codeOf, Refusal } from '../../base/errors.js'
import type { KubeCluster } from './kubeconfig.js'

export interface Credential {
  token?: string
  basic?: string
  cert?: string
  key?: string
  expiresAt?: number
}

export function authorityOf({ caData, caFile }: KubeCluster): string | undefined {
  return readPem(caData, caFile, 'certificate authority')
}

export function readPem(
  base64: string | undefined,
  file: string | undefined,
  what: string,
): string | undefined {
  const pem = base64 ? Buffer.from(base64, 'base64').toString() : file && readNamedFile(file, what)
  if (pem && !pem.includes('-----BEGIN ')) {
    throw new Refusal(`The kubeconfig's ${what} is not ${base64 ? 'base64 of ' : ''}PEM text.`)
  }
  return pem || undefined
}

export function readNamedFile(file: string, what: string): string {
  try {
    return readFileSync(file, 'utf8')
  } catch (error) {
    // The path stays out of the message: it may be the credential itself, under the wrong key.
    throw new Refusal(
      `The kubeconfig's ${what} file cannot be read (${codeOf(error)}). That key takes a path, not the ${what}. ` +
        '"kubectl config view --minify --flatten" prints a kubeconfig that needs no other files.',
    )
  }
}
