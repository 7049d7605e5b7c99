/** A failure travels up to each parent and across to those it ends. A view tells it once. */
export class Said {
  readonly #gists = new Set<string>()

  /** `opening` is what the view has shown already. */
  constructor(private readonly opening = '') {}

  /** True only the first time that it is asked about a failure. */
  isNew(message: string): boolean {
    const gist = message.replace(/\.$/, '').replace(/( \(in \w+ [^\s()]+\)){1,16}$/, '')
    const isNew = !this.opening.includes(gist) && !this.#gists.has(gist)
    this.#gists.add(gist)
    return isNew
  }
}
