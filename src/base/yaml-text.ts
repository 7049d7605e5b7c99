import type { YAMLException } from 'js-yaml'
import type { YAMLError } from 'yaml'

/** Go's parser also ends a line at a lone CR. */
export function withPlainLineEnds(text: string): string {
  return text.replace(/\r\n?/g, '\n')
}

/** js-yaml's reasons, less those that go on to quote the text, which may be a token or a Secret's value. */
const OWN_WORDS: [RegExp, string][] = [
  [/^duplicated mapping key/, 'duplicate key'],
  [/^unidentified alias/, 'an alias has no anchor: put a value that starts with * in quotes'],
  [/\btag\b/i, 'bad tag: put a value that starts with ! in quotes'],
]

export function readingProblem(text: string, { reason }: YAMLException): string {
  return pastingProblem(text) ?? OWN_WORDS.find(([known]) => known.test(reason))?.[1] ?? reason
}

/** By its code, since any message of the parser that edits may quote the text. */
export function editingProblem(text: string, { code }: YAMLError): string {
  return pastingProblem(text) ?? code.toLowerCase().replaceAll('_', ' ')
}

function pastingProblem(text: string): string | undefined {
  if (/^```/m.test(text)) return 'it has a Markdown code fence'
  return /^ *\u00a0|:\u00a0/m.test(text) ? 'it has a no-break space, as pasted from a web page' : undefined
}
