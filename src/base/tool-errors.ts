import { withoutQuotations } from './quotations.js'

/** What a tool says around its cause, in the order in which it is taken off. */
const WRAPPING: [RegExp, string][] = [
  [/^(?:Error:|✗) |^# Warning: .*\n|\s*Use --debug flag.*| <nil>$/gm, ''],
  // The folders into which Argo CD, Flux and this action unpack a source.
  [/<path to cached source>\/?|[^\s'"`=]*(?:kustomization-\d+|gitops-sync-\w{6}[\\/]\w{6})[\\/]?/g, ''],
  // Kustomize tries each entry as a file and as a folder, and reports both. Only one of the two errors tells anything.
  [/accumulating resources: accumulation err='[^\n]*?(?:must resolve to a file|is a directory)': /g, ''],
  [/accumulating resources: accumulation err='([^]*)': must build at directory: .*/g, '$1'],
  [
    /(?:accumulating resources: |recursed accumulation of path '[^']*': |MalformedYAMLError: | in File: \S+)/g,
    '',
  ],
  [/(?:accumulating|merging) resources from ('[^'\s]+'): /g, '$1: '],
  [/evalsymlink failure on '[^']*' : lstat |(?<=: )open (?=\S+: no such)/g, ''],
]

/** The error of Kustomize, Helm or a parser, without its wrapping and without what it quotes of a source. */
export function causeIn(printed: string): string {
  const bare = WRAPPING.reduce((text, [wrapping, kept]) => text.replace(wrapping, kept), printed)
  return withoutQuotations(bare).trim()
}
