import { CORE_SCHEMA, FAILSAFE_SCHEMA, Type } from 'js-yaml'

const TAG = 'tag:yaml.org,2002:'

/** An empty node comes as null. */
const scalar = (name: string, test: RegExp, construct: (text: string) => unknown): Type =>
  new Type(TAG + name, {
    kind: 'scalar',
    resolve: (text: string | null) => test.test(text ?? ''),
    construct: (text: string | null) => construct(text ?? ''),
  })

function integer(text: string): number | bigint {
  const digits = text.replace(/^[-+]|_/g, '').replace(/^0(?=\d)/, '0o')
  const value = BigInt(digits) * (text.startsWith('-') ? -1n : 1n)
  return Number.isSafeInteger(Number(value)) ? Number(value) : value
}

function float(text: string): number | string {
  if (/inf|nan/i.test(text)) throw new RangeError('JSON has no infinity or NaN')
  // A short commit such as 12e4567 overflows, and stays text.
  const value = Number(text.replaceAll('_', ''))
  return Number.isFinite(value) ? value : text
}

const MERGE = scalar('merge', /^<<$/, String)

const TAGS = [
  scalar('binary', /^/, (text) => Buffer.from(text, 'base64').toString()),
  // Any other tag is ignored.
  ...(['scalar', 'sequence', 'mapping'] as const).map((kind) => new Type('', { kind, multi: true })),
]

/** YAML 1.1 without base-60 numbers and dates, as Go's parser has it. */
export const AS_KUBECTL = FAILSAFE_SCHEMA.extend({
  implicit: [
    scalar('null', /^(~|null|Null|NULL|)$/, () => null),
    scalar('bool', /^([yYnN]|[yY]es|YES|[nN]o|NO|[oO]n|ON|[oO]ff|OFF|[tT]rue|TRUE|[fF]alse|FALSE)$/, (text) =>
      /^(y|t|on)/i.test(text),
    ),
    scalar(
      'int',
      /^(?=.{1,80}$)[-+]?(0b_*[01][01_]*|0o_*[0-7][0-7_]*|0[0-7_]*|0x_*[0-9a-f][0-9a-f_]*|[1-9][0-9_]*)$/i,
      integer,
    ),
    scalar(
      'float',
      /^([-+]?(\.\d[\d_]*|\d[\d_]*(\.[\d_]*)?)([eE][-+]?\d+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/,
      float,
    ),
    MERGE,
  ],
  explicit: TAGS,
})

/** YAML 1.2 with merge keys, in which a namespace may be called `no`. */
export const FOR_KUBECONFIGS = CORE_SCHEMA.extend({ implicit: [MERGE], explicit: TAGS })
