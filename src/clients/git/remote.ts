import { Refusal } from '../../base/errors.js'

/** A token, and the only origin that is sent it. */
export interface Credential {
  origin: string
  token?: string
  /** The input that gave the token. */
  input: string
}

export interface Remote {
  /** What Git is asked to reach. */
  url: string
  credential?: Credential
}

const SCP_FORM = /^([\w.-]+@)?([\w][\w.-]*):(?![/:]{2}|:)\/?(.+)$/

/** A repository's URL comes from the cluster, so it chooses neither the protocol freely nor who gets a token. */
export function remoteFor(address: string, credentials: readonly Credential[]): Remote {
  const spelt = address.replace(SCP_FORM, 'ssh://$1$2/$3')
  const url = URL.canParse(spelt) ? new URL(spelt) : undefined
  if (!url || !['https:', 'http:', 'ssh:'].includes(url.protocol) || !/^[\w[]/.test(url.hostname))
    throw new Refusal(`${address} is not the HTTPS or SSH address of a Git repository.`)

  const credential = credentials.find(({ origin }) =>
    url.protocol === 'ssh:' ? url.hostname.toLowerCase() === new URL(origin).hostname : url.origin === origin,
  )
  // Built from the parts that were checked, so that Git cannot read another host out of the text.
  if (credential) return { url: credential.origin + url.pathname.replace(/\/+$/, ''), credential }
  return { url: address }
}

/** Git's settings for reaching a remote. */
export function settingsFor({ url, credential }: Remote): [name: string, value: string][] {
  if (!credential?.token) return [['remote.origin.url', url]]
  const header = `http.${credential.origin}/.extraHeader`
  return [
    ['remote.origin.url', url],
    // An empty value drops what the machine's own configuration has.
    [header, ''],
    [header, `Authorization: Basic ${basicAuthOf(credential.token)}`],
    ['credential.helper', ''],
    // Git would send the header on to wherever a redirect leads.
    ['http.followRedirects', 'false'],
  ]
}

/** GitHub, GitLab and Gitea take any user beside a token. A host that wants a certain one gets `user:token`. */
export function basicAuthOf(token: string): string {
  return Buffer.from(token.includes(':') ? token : `x-access-token:${token}`).toString('base64')
}

const DENIED =
  /could not read (Username|Password)|Authentication failed|returned error: 40[134]|not found|denied/i

export function isDenied(stderr: string): boolean {
  return DENIED.test(stderr)
}

/** The way out, when a host has turned a request down. */
export function accessAdvice({ url, credential }: Remote, access: 'read' | 'write'): string {
  if (!credential)
    return `No token is sent to that host. Set "source-host" to it, and "source-token" to a token that may ${access} there.`
  if (!credential.token) return `Set "source-token" to a token that may ${access} there.`
  return credential.input === 'source-token'
    ? `"source-token" must be valid and may need "contents: ${access}" on ${url}.`
    : `The job's token needs the permission "contents: ${access}", and reaches only the workflow's repository. For another, set "source-token".`
}
