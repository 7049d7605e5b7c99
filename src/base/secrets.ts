import { withoutQuotedSources } from './quotations.js'
import { decodingsOf, ENCODED, formsOf, scalarsIn } from './secret-forms.js'

/** Hiding anything shorter would garble ordinary text, and reveal the value by where the gaps fall. */
const SHORTEST_VALUE = 4
const SHORTEST_LINE = 8
/** A longer value is a file, which is known by its lines. */
const LONGEST_ESCAPED = 4_096

/** Secrets that show what they are, and so need not have been seen. The first group stays. */
const SHAPES = [
  /(:\/\/)(?!git@)[^\s/@]+(?=@)/g,
  // Argo CD quotes the whole Helm command in an error, and a parameter may be a password.
  /(--set(?:-string|-json|-literal)? [^\s=]+=).*?(?= --|`|$)/gm,
  // The API quotes a number that should be text, which is often a substituted password or PIN.
  /(valueUnstructured\{Value:)\d[\d.e+]{3,}/g,
  /(\bBearer )[\w.~+/=-]{16,}/g,
  /()(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*/g,
  /(-----BEGIN [A-Z ]*PRIVATE KEY-----)(?:[\s+]|\\n)*[\w+/]{16}(?:[\w\s+/=]|\\n)*/g,
]

/** A program may print by itself the password of a connection string or of a file of settings. */
const INNER_SECRETS = [
  /:\/\/[^\s:/@]*:([^\s/@]{4,})@/g,
  /(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|auth)["']?[ \t]*[:=][ \t]*["']?([^\s"',;&]{6,})/gi,
]
const SECRET_VARIABLE = /(SECRET|TOKEN|PASSWORD|PASSPHRASE|(API|ACCESS|PRIVATE|SECRET)_?KEY)$/i

/** What the Secret of one of Argo CD's clusters holds beside its credentials. Each Application shows them. */
const CLUSTER_NAMES = ['name', 'server', 'project', 'namespaces']

interface Seen {
  kind?: unknown
  metadata?: { labels?: Record<string, string> }
  items?: unknown
  data?: unknown
  stringData?: unknown
}

/** The one door for text: every credential and Secret value that the run has seen, so that no view can show one. */
export class Secrets {
  readonly #values = new Set<string>()
  /** The lengths of the values, by how they begin. One pattern of them all takes seconds with a few hundred Secrets. */
  readonly #lengths = new Map<string, Set<number>>()
  readonly #credentials = new Set<string>()

  constructor(private readonly maskInHost: (credential: string) => void = () => {}) {}

  addCredential(credential: string | undefined): void {
    if (!credential || this.#credentials.has(credential)) return
    this.#credentials.add(credential)
    for (const line of credential.split(/[\r\n]+/)) {
      if (line.trim().length >= SHORTEST_VALUE && !line.startsWith('-----')) this.maskInHost(line.trim())
    }
    this.#add(credential)
  }

  /** A short password may be part of any text, such as a path, so it counts only as the whole. */
  holdsCredential(text: string): boolean {
    return [...this.#credentials].some((it) => (it.length < 16 ? text.trim() === it : text.includes(it)))
  }

  /** The host does not mask these: it would drop every job output that holds a value such as "true". */
  addValuesOf(secret: Seen): void {
    const isCluster = secret.metadata?.labels?.['argocd.argoproj.io/secret-type'] === 'cluster'
    const valuesIn = (map: unknown): unknown[] =>
      Object.entries(map ?? {}).flatMap(([key, value]) =>
        isCluster && CLUSTER_NAMES.includes(key) ? [] : [value as unknown],
      )
    for (const value of valuesIn(secret.stringData)) this.#addFile(String(value))
    for (const value of valuesIn(secret.data)) {
      this.#keep(String(value).trim())
      this.#addFile(Buffer.from(String(value), 'base64').toString())
    }
  }

  /** Takes the values of the Secrets in whatever was read: an object, a List, or an array of them. */
  readonly learnFrom = (read: unknown): void => {
    if (Array.isArray(read)) return read.forEach(this.learnFrom)
    const { kind, items } = (read ?? {}) as Seen
    if (kind === 'Secret') this.addValuesOf(read as Seen)
    // The items of a typed list name no kind.
    else if (kind === 'SecretList' && Array.isArray(items))
      for (const it of items) this.addValuesOf(it as Seen)
    else if (kind === 'List') this.learnFrom(items)
  }

  /** The programs that a run starts inherit these, and may print them. */
  learnFromEnvironment(env: NodeJS.ProcessEnv): void {
    for (const [name, value = ''] of Object.entries(env))
      if (SECRET_VARIABLE.test(name) && value.length >= SHORTEST_LINE) this.#add(value)
  }

  /** For logs and diffs, which must stay whole. */
  redact(text: string): string {
    const known = this.#withoutEncodedValues(this.#withoutClippedValues(this.#withoutValues(text)))
    return SHAPES.reduce((rest, shape) => rest.replace(shape, '$1***'), known)
  }

  #withoutValues(text: string): string {
    let [redacted, hiddenUntil] = ['', 0]
    for (let at = 0; at < text.length; at++) {
      for (const length of this.#lengths.get(text.slice(at, at + SHORTEST_VALUE)) ?? []) {
        if (at + length > text.length || !this.#values.has(text.slice(at, at + length))) continue
        // Values that overlap are hidden as one, so that no half of either shows.
        if (at >= hiddenUntil) redacted += `${text.slice(hiddenUntil, at)}***`
        hiddenUntil = Math.max(hiddenUntil, at + length)
      }
    }
    return redacted + text.slice(hiddenUntil)
  }

  /** A template may encode a value together with other text, or twice. */
  #withoutEncodedValues(text: string, depth = 2): string {
    if (depth === 0 || this.#values.size === 0) return text
    const holdsValue = (decoded: string): boolean =>
      this.#withoutEncodedValues(this.#withoutValues(decoded), depth - 1) !== decoded
    return text.replace(ENCODED, (word) => (decodingsOf(word).some(holdsValue) ? '***' : word))
  }

  /** Also for values that the run never saw, which a message may quote from a source. */
  redactMessage(message: string): string {
    return withoutQuotedSources(this.redact(message))
  }

  /** Text that was shortened before it came here may end in the first part of a value. */
  #withoutClippedValues(text: string): string {
    if (!text.includes('…')) return text
    const parts = text.split('…')
    const trimmed = parts.slice(0, -1).map((part) => {
      for (let at = Math.max(0, part.length - LONGEST_ESCAPED); at <= part.length - SHORTEST_VALUE; at++) {
        const end = part.slice(at)
        const lengths = this.#lengths.get(end.slice(0, SHORTEST_VALUE))
        if (!lengths || ![...lengths].some((length) => length > end.length)) continue
        for (const value of this.#values) if (value.startsWith(end)) return `${part.slice(0, at)}***`
      }
      return part
    })
    return [...trimmed, parts.at(-1)].join('…')
  }

  /** Whatever comes out of a Secret is one, whatever its key is called. */
  #addFile(value: string): void {
    this.#add(value)
    for (const scalar of scalarsIn(value)) this.#addFile(scalar)
  }

  #add(value: string): void {
    const whole = value.trim()
    if (whole.length < SHORTEST_VALUE) return
    const inner = INNER_SECRETS.flatMap((it) => [...whole.matchAll(it)].map(([, secret = '']) => secret))
    const lines = whole.split(/[\r\n]+/).map((line) => line.trim())
    const escaped = whole.length > LONGEST_ESCAPED ? [] : formsOf(value)
    for (const form of [whole, ...inner, ...escaped]) this.#keep(form)
    for (const line of lines) if (line.length >= SHORTEST_LINE) this.#keep(line)
  }

  #keep(form: string): void {
    if (form.length < SHORTEST_VALUE) return
    const start = form.slice(0, SHORTEST_VALUE)
    this.#values.add(form)
    this.#lengths.set(start, (this.#lengths.get(start) ?? new Set<number>()).add(form.length))
  }
}
