import type { YAMLError } from 'yaml'

/** Go's parser also ends a line at a lone CR. */
export function withPlainLineEnds(text: string): string {
  return text.replace(/\r\n?/g, '\n')
}

/** In words of our own, since the parser's message can quote a token or a Secret's value. */
export function yamlProblem(text: string, { code }: YAMLError): string {
  return pastingProblem(text) ?? code.toLowerCase().replaceAll('_', ' ')
}

export function pastingProblem(text: string): string | undefined {
  if (/^```/m.test(text)) return 'it has a Markdown code fence'
  return /^ *\u00a0|:\u00a0/m.test(text) ? 'it has a no-break space, as pasted from a web page' : undefined
}
