/**
 * Tools quote what they could not read, and a source that cannot be read cannot tell us its secrets. So a message is
 * cut where a quotation begins, and only what is known to be harmless may stand between quotes or brackets.
 */

const anyOf = (flags: string, ...patterns: RegExp[]): RegExp =>
  new RegExp(patterns.map(({ source }) => source).join('|'), flags)

/** Where a controller begins to pass on the words of a renderer or a parser. */
const RENDERER = anyOf(
  '',
  /failed to generate manifest|Manifest generation error|`(?:kustomize|helm) /,
  /kustomize build failed|envsubst error|decryption failed|failed to decode Kubernetes YAML|post render/,
  /YAML parse error|failed parsing --set|meet the specifications of the schema/,
  /(?<![\w./-])(?:yaml|json|template): /,
)

const HARMLESS = anyOf(
  '',
  /`(?:kustomize|helm|git) [^`]*`/,
  // A path or an address.
  /(?<mark>['"])(?:(?:\.{0,2}\/|<path to cached source>|[a-z]+:\/\/)[\w./@:~%?=&+-]*|[\w./-]+\.(?:ya?ml|json|tpl|env|txt))\k<mark>/,
  // A name, by the word before it.
  /\b(?:chart|directory|field|from|kind|named?|namespace|path|release|repository|resolve|resource|revision|version|file|executing|no template):? (?<quote>['"])[\w./@+-]+\k<quote>/,
  // Our own advice, which may follow the tool's words.
  /\b(?:[Ss]et|[Uu]se|it to) "[a-z-]+(?:: \w+)?"/,
  // Kustomize's ids of resources, and the quotes with which it nests errors.
  /"[\w./-]*(?:\[no[A-Z]\w+\][\w./-]*)+"|"\w+\.v\d\w*\.[\w.-]+\/[\w.-]+"|\[no[A-Z]\w+\]|err='|': must build/,
  /\w'[st]\b|'(?:Kind|apiVersion)'|(?:map\[string\]|\[\])?interface \{\}(?![{(])|\[\d+\]/,
  /\n(?:Error|error|fatal|remote|[Ww]arning|WARNING): |\n- [\w.()]+: (?:Invalid type|Does not match|Must |Additional)/,
)

const OPENING = anyOf(
  '',
  /[`'"[{]/,
  /\n[ \t]*(?:- )?[\w.-]{1,253}(?:: |=)/,
  /(?<=node contents:|literal sources?|Input string|input line:|cannot unmarshal number(?= \d))/,
)

/** Fixed phrases that say what is wrong, and so are worth bringing back from behind the cut. */
const REASON = anyOf(
  'g',
  /\bline \d+: (?:mapping values are not allowed in this context|(?:did not|could not) find expected (?:key|node content|'.'(?: indicator| or '.')?)|found (?:character that cannot start any token|unexpected end of stream|unknown escape character|a tab character))/,
  /unable to parse SM or JSON patch|no such file or directory|patch and path can't be set at the same time/,
  /expected key=value|has invalid utf8 bytes|does not exist; cannot merge or replace|invalid map key|has no value/,
  /does not match (?:pattern|sops)|is missing in/,
)

const NOTE = '(a quotation is withheld, as it may hold a secret)'
const TOKEN = new RegExp(`(?<harmless>${REASON.source}|${HARMLESS.source})|${OPENING.source}`, 'g')

/** For what a program that reads sources printed as its error. */
export function withoutQuotations(printed: string): string {
  const text = printed.replace(/^# Warning: .*\n/gm, '')
  for (const { groups, index } of text.matchAll(TOKEN)) {
    if (groups?.harmless !== undefined) continue
    const rest = text.slice(index)
    if (rest.trimStart().startsWith(NOTE)) break
    return [text.slice(0, index).trimEnd(), NOTE, [...new Set(rest.match(REASON))].join('; ')]
      .join(' ')
      .trimEnd()
  }
  return text
}

const ABOUT_A_SECRET = /\bSecret\b|\bsecrets? \\?"|Resource=secrets/
const QUOTES_A_VALUE =
  /(?:Invalid|Unsupported|Duplicate) value:|, got |denied (?:the )?request:|\\?"(?:data|stringData)\\?":|map\[|unmarshal number(?= \d)/i

/** For any message: a controller passes on a renderer's error, and the API's about a Secret from Git. */
export function withoutQuotedSources(message: string): string {
  const start = message.search(RENDERER)
  const text = start < 0 ? message : message.slice(0, start) + withoutQuotations(message.slice(start))
  const quote = ABOUT_A_SECRET.test(text) ? QUOTES_A_VALUE.exec(text) : null
  if (!quote) return text
  return `${text.slice(0, quote.index + quote[0].length).trimEnd()} (the rest is withheld, as it may quote a Secret)`
}
