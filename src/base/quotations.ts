/**
 * Tools quote what they could not read, and a source that cannot be read cannot tell us its secrets. So an error keeps
 * its sentence, with its paths, names and fields, and loses each span that can hold a source's content.
 */

const HIDDEN = '***'
/** As Go's %q writes it, also where a cut has taken its end. */
const GO_STRING = String.raw`"(?:[^"\\]|\\[^])*(?:"|$)`

const pattern = (parts: TemplateStringsArray, ...inserts: string[]): RegExp =>
  new RegExp(String.raw(parts, ...inserts), 'g')

/** Dumps that say nothing which the rest of the sentence does not. */
const DUMPS = [
  / with config: `[^]*?(?:\n`|$)/g,
  pattern`(?: from)? \[patch: ${GO_STRING}\]?`,
  /(?<=unable to parse SM or JSON patch) from \[[^]*/g,
  /(?<=has invalid utf8 bytes) : [^]*|:? node contents:[^]*/g,
  /(?<=missing (?:kind|metadata\.name)) in object \{.*?\}\}(?=': |$)/g,
  /map\[string\]interface \{\}\(nil\): | from generator &\{\w+ <nil>\}| <nil>$/g,
]

/** Where a single word or a bare text is a value, though it looks like a name. Each matches only the value. */
const VALUES = [
  /(?<=anchor ').*?(?=' (?:referenced|value contains))/g,
  /(?<=cannot (?:unmarshal|decode) !!\w+ `)[^]*?(?=` (?:into|as) |$)/g,
  /(?<=cannot unmarshal number )-?\d\S*|(?<=: got )-?\d[\d.,e+]*(?=, want)/g,
  /(?<=literal sources \[)[^]*?(?=\]: invalid|$)|(?<=invalid literal source )[^]*?(?=, expected key=value|$)/g,
  /(?<=Input string )[^]*?(?= does not match sops|$)/g,
  /(?<=can't iterate over |input line: ?|unsupported map key of type: \S+, key: |non-comparable types? ).+/g,
  /(?<=- at '[^'\n]*': ')[^]*?(?=' (?:does not match|is not valid))|(?<=' is not valid [\w-]+: ).+/g,
  /(?<=key (?:map )?")[^"]*(?=" has no value)|(?<=")[^"]*(?=" is not a valid key name)/g,
  /(?<=\b(?:value|parsing|cast|duration|literal|string|got):? ")(?:[^"\\]|\\.)*(?=")/g,
  // A literal in a template's expression, apart from the name of another template.
  /(?<= at <(?!include|template)[^">\n]*")[^"]*(?=")/g,
]

/** Where a controller begins to pass on the words of a renderer or a parser. */
const RENDERER = new RegExp(
  [
    /failed to generate manifest|Manifest generation error|`(?:kustomize|helm) /,
    /kustomize build failed|envsubst error|decryption failed|failed to decode Kubernetes YAML|post render/,
    /YAML parse error|failed parsing --set|meet the specifications of the schema|executing "|(?:execution|parse) error at/,
    /(?<![\w./-])(?:yaml|json|template): /,
  ]
    .map(({ source }) => source)
    .join('|'),
)

/** A path, a field, an id or an address: one word with no assignment in it, and no look of a generated key. */
const NAME =
  /^(?:<path to cached source>)?(?![^./]*[a-z][A-Z\d]*\d[^./]*[A-Z][^./]*\d)(?:[\w./@:~%$*+<>-]|\[[\w.=/-]*\]|[?&]\w+=)*$/
/** A command, or our own advice after the tool's words. */
const OWN_WORDS = /^`(?:kustomize|helm|git) |^"[a-z-]+: (?:true|false|\d+|terminate|applied|exact)"$/
/** Kustomize nests its errors in single quotes, so only those that open a source's text are looked into. */
const QUOTED = pattern`${GO_STRING}|\x60[^\x60]*(?:\x60|$)|(?<=(?:from|on|path) )'(?:[^'\n]*\n[^]*?|[^'\n]*: [^]*?)(?:'(?= ?:)|$)`
/** A line of YAML or of an env file, with the lines that follow it. Tools begin their own lines with these words. */
const BLOCK =
  /(?<!chart\(s\):)\n[ \t]*(?!(?:[Ee]rror|fatal|remote|[Ww]arning|WARNING|template|- [\w.()]+): (?=\S+ \S))(?:- )?[\w.-]{1,253}(?::(?!\d|\/\/)|=)[^]*/
const FILES_OR_IDS =
  /^\[(?:no[A-Z]\w+|\d*|\w+=[\w-]+\]\.|(?:(?:[\w.-]+=)?[\w/.-]*[./](?:[\w/.-]|\[no\w+\])+ ?)+)\]?$|^\{\}$/

/** For what a program that reads sources printed as its error. */
export function withoutQuotations(printed: string): string {
  const text = withoutKnownSpans(printed.replace(/^# Warning: .*\n/gm, ''))
  const unquoted = text.replace(QUOTED, (span) =>
    OWN_WORDS.test(span) || NAME.test(span.slice(1, -1)) ? span : `${span[0]}${HIDDEN}${span[0]}`,
  )
  return withoutStructures(unquoted).replace(BLOCK, '').trimEnd()
}

function withoutKnownSpans(printed: string): string {
  const named = printed.replace(/id resid\.ResId\{.*?Kind:"(\w+)".*?, Name:"([\w.-]*)".*?\}/g, '$1 $2')
  const short = DUMPS.reduce((text, dump) => text.replace(dump, ''), named)
  return VALUES.reduce((text, value) => text.replace(value, HIDDEN), withoutEchoes(short))
}

/** A value that was taken for a template or for a file comes back in the error about that. */
function withoutEchoes(text: string): string {
  const template = new RegExp(
    `(?<=cannot parse template |error during tpl function execution for )${GO_STRING}`,
  ).exec(text)?.[0]
  const files = /(?<=file sources: \[).*?(?=\]: )/.exec(text)?.[0].split(' ') ?? []
  const notFiles = files.flatMap((it) => /=([^./]+)$/.exec(it)?.[1] ?? [])
  const echoed = text.replace(/(?<=(?:function|variable|operand|unexpected) ")[^"]+(?=")/g, (word) =>
    template?.includes(word) ? HIDDEN : word,
  )
  const hidden = template ? echoed.replace(template, `"${HIDDEN}"`) : echoed
  return notFiles.reduce((rest, value) => rest.replaceAll(value, HIDDEN), hidden)
}

/** Go prints lists, maps and structs in brackets. One that is not closed runs to the end. */
function withoutStructures(text: string, isHarmless = (span: string) => FILES_OR_IDS.test(span)): string {
  let [kept, from, depth] = ['', 0, 0]
  for (const { 0: mark, index } of text.matchAll(/'[^'\n]{1,2}'|\[string\]|[[\]{}]/g)) {
    if (mark === '[' || mark === '{') {
      if (depth++ === 0) [kept, from] = [kept + text.slice(from, index), index]
    } else if (mark.length === 1 && depth > 0 && --depth === 0) {
      const span = text.slice(from, index + 1)
      const isInPath = kept.endsWith('.') && /^\[[\w.]+=[\w.-]+\]$/.test(span)
      ;[kept, from] = [
        kept + (isInPath || isHarmless(span) ? span : span.charAt(0) + HIDDEN + mark),
        index + 1,
      ]
    }
  }
  return kept + (depth > 0 ? HIDDEN : text.slice(from))
}

const ABOUT_A_SECRET = /\bSecret\b|\bsecrets? \\?"|Resource=secrets/
const SECRET_VALUES = [
  pattern`(?<=(?<!metadata\.(?:name|namespace|labels)): (?:Invalid|Unsupported|Duplicate) value: )(?:${GO_STRING}|[^\s:]+)`,
  // A line that lacks the space after its colon becomes a key.
  /(?<=data\[[^\]:=]*[:=])[^\]]+/gi,
  /(?<=, got )(?:&?value\.)?\S.*/g,
]
const FREE_TEXT = /(?<=denied (?:the )?request:)[^]*/
const WITHHELD = ' (the rest is withheld, as it may quote a Secret)'

/** For any message: a controller passes on a renderer's error, and the API's about a Secret from Git. */
export function withoutQuotedSources(message: string): string {
  const start = message.search(RENDERER)
  const text = start < 0 ? message : message.slice(0, start) + withoutQuotations(message.slice(start))
  if (!ABOUT_A_SECRET.test(text)) return text
  const dump = text.search(/map\[|\{\\?"/)
  const undumped =
    dump < 0
      ? text
      : text.slice(0, dump) +
        withoutStructures(text.slice(dump).replace(/\\"|"(?:[^"\\]|\\[^])*"(?=[,:}\]])/g, '""'), () => false)
  return SECRET_VALUES.reduce((rest, value) => rest.replace(value, HIDDEN), undumped).replace(
    FREE_TEXT,
    WITHHELD,
  )
}
