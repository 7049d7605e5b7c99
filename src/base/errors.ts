/** Ends a target, or the whole run, with a sentence meant for the user. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly result: 'failed' | 'blocked' | 'unknown' = 'failed',
  ) {
    super(message)
  }
}

/** A refusal whose sentence names a resource of its own, and so needs no target before it. */
export class Verbatim extends Refusal {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code
}

export function named<T>(name: string, parse: () => T): T {
  try {
    return parse()
  } catch (error) {
    throw error instanceof Refusal ? new Refusal(`"${name}" ${error.message}`) : error
  }
}

/** For `catch`, where a refusal only means that there is no answer. */
export function ifRefused<T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (!(error instanceof Refusal)) throw error
    return fallback
  }
}
