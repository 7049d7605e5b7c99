/** Hiding anything shorter would garble ordinary text, and reveal the value by where the gaps fall. */
const SHORTEST_VALUE = 4
const SHORTEST_LINE = 8

const URL_CREDENTIALS = /:\/\/(?!git@)[^\s/@]+@/g
const URL_PASSWORD = /:\/\/[^\s:/@]*:([^\s/@]{4,})@/g
/** Argo CD quotes the whole Helm command in an error, and a parameter may be a password. */
const HELM_PARAMETER = /(--set(?:-string)? [^\s=]+=).*?(?= --|`|$)/gm
/** Kustomize quotes all of a generator's literals when one of them is malformed. */
const KUSTOMIZE_LITERAL = /(literal sources? ).*/g
/** The API quotes a number that should be text, which is often a substituted password or PIN. */
const MISTYPED_VALUE = /(valueUnstructured\{Value:)\d[\d.e+]{3,}/g
const ABOUT_A_SECRET = /\bsecrets? \\?"|\bSecret\/|Kind=Secret\b|\bSecret [\w.-]+\/|"kind\\?":\\?"Secret\b/i
const QUOTES_A_VALUE =
  /(?:Invalid|Unsupported|Duplicate) value:|, got |denied (?:the )?request:|\\?"(?:data|stringData)\\?":|map\[/

/** Every credential and Secret value that the run has seen, so that no view can show one. */
export class Secrets {
  readonly #values = new Set<string>()
  /** The lengths of the values, by how they begin. One pattern of them all takes seconds with a few hundred Secrets. */
  readonly #lengths = new Map<string, Set<number>>()

  constructor(private readonly maskInHost: (credential: string) => void = () => {}) {}

  addCredential(credential: string | undefined): void {
    if (!credential || this.#values.has(credential)) return
    for (const line of credential.split(/[\r\n]+/)) {
      if (line.trim().length >= SHORTEST_VALUE && !line.startsWith('-----')) this.maskInHost(line.trim())
    }
    this.#add(credential)
  }

  /** The host does not mask these: it would drop every job output that holds a value such as "true". */
  addValuesOf(secret: { data?: unknown; stringData?: unknown }): void {
    for (const value of Object.values(secret.stringData ?? {})) this.#add(String(value))
    for (const value of Object.values(secret.data ?? {})) {
      this.#add(String(value))
      this.#add(Buffer.from(String(value), 'base64').toString())
    }
  }

  redact(text: string): string {
    const plain = text
      .replace(URL_CREDENTIALS, '://***@')
      .replace(HELM_PARAMETER, '$1***')
      .replace(KUSTOMIZE_LITERAL, '$1***')
      .replace(MISTYPED_VALUE, '$1***')
    let [redacted, hiddenUntil] = ['', 0]
    for (let at = 0; at < plain.length; at++) {
      for (const length of this.#lengths.get(plain.slice(at, at + SHORTEST_VALUE)) ?? []) {
        if (at + length > plain.length || !this.#values.has(plain.slice(at, at + length))) continue
        // Values that overlap are hidden as one, so that no half of either shows.
        if (at >= hiddenUntil) redacted += `${plain.slice(hiddenUntil, at)}***`
        hiddenUntil = Math.max(hiddenUntil, at + length)
      }
    }
    return redacted + plain.slice(hiddenUntil)
  }

  /** Also for values that the run never saw: a controller passes on the API's error about a Secret from Git. */
  redactMessage(message: string): string {
    const quote = ABOUT_A_SECRET.test(message) ? QUOTES_A_VALUE.exec(message) : null
    if (!quote) return this.redact(message)
    const kept = message.slice(0, quote.index + quote[0].length).trimEnd()
    return `${this.redact(kept)} (the rest is withheld, as it may quote a Secret)`
  }

  #add(value: string): void {
    const whole = value.trim()
    if (whole.length < SHORTEST_VALUE) return
    const lines = whole.split(/[\r\n]+/).map((line) => line.trim())
    // A program may print the password of a connection string by itself.
    const passwords = [...whole.matchAll(URL_PASSWORD)].map(([, password = '']) => password)
    const forms = [
      ...passwords,
      whole,
      JSON.stringify(whole).slice(1, -1),
      Buffer.from(value).toString('base64'),
    ]
    for (const form of [...forms, ...lines.filter((line) => line.length >= SHORTEST_LINE)]) {
      const start = form.slice(0, SHORTEST_VALUE)
      this.#values.add(form)
      this.#lengths.set(start, (this.#lengths.get(start) ?? new Set<number>()).add(form.length))
    }
  }
}
