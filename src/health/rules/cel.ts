import { Environment, Optional, serialize, type ASTNode, type ParseResult } from '@marcbachmann/cel-js'
import { isEqual } from 'es-toolkit/predicate'
import { RE2JS } from 're2js'

// Flux's CEL has optional types, RE2, and the libraries for strings, sets and encoders. cel-js lacks part of each.

class Sets {}
class Strings {}
class Base64 {}

const holdsAll = (all: unknown[], some: unknown[]): boolean =>
  some.every((it) => all.some((other) => isEqual(it, other)))
const isZero = (value: unknown): boolean =>
  !value || (typeof value === 'object' && Object.keys(value).length === 0)

function replace(text: string, old: string, now: string, most = -1n): string {
  let done = 0n
  return text.replaceAll(old, (found) => (most < 0n || done++ < most ? now : found))
}

function format(template: string, values: unknown[]): string {
  const rest = [...values] as (string | bigint | number | boolean)[]
  return template.replace(/%(?:\.(\d+))?(.)/g, (_, digits = '6', verb: string) => {
    if (verb === '%') return verb
    const value = rest.shift()
    if (verb === 'f') return Number(value).toFixed(Number(digits))
    if (!'sd'.includes(verb) || typeof value === 'object')
      throw new Error(`format takes only scalars, as %s, %d and %f`)
    return String(value)
  })
}

const CEL = new Environment({
  unlistedVariablesAreDyn: true,
  enableOptionalTypes: true,
  homogeneousAggregateLiterals: false,
})
  .registerType('Sets', Sets)
  .registerType('Strings', Strings)
  .registerType('Base64', Base64)
  .registerConstant('sets', 'Sets', new Sets())
  .registerConstant('strings', 'Strings', new Strings())
  .registerConstant('base64', 'Base64', new Base64())
  .registerFunction('matches(string, string): bool', (text: string, pattern: string) =>
    RE2JS.compile(pattern).matcher(text).find(),
  )
  .registerFunction('string.charAt(int): string', (text: string, at: bigint) => [...text][Number(at)] ?? '')
  .registerFunction('string.replace(string, string): string', replace)
  .registerFunction('string.replace(string, string, int): string', replace)
  .registerFunction('string.reverse(): string', (text: string) => [...text].reverse().join(''))
  .registerFunction('string.format(list): string', format)
  .registerFunction('Strings.quote(string): string', (_: Strings, text: string) => JSON.stringify(text))
  .registerFunction('Sets.contains(list, list): bool', (_: Sets, a: unknown[], b: unknown[]) =>
    holdsAll(a, b),
  )
  .registerFunction(
    'Sets.equivalent(list, list): bool',
    (_: Sets, a: unknown[], b: unknown[]) => holdsAll(a, b) && holdsAll(b, a),
  )
  .registerFunction('Sets.intersects(list, list): bool', (_: Sets, a: unknown[], b: unknown[]) =>
    b.some((it) => holdsAll(a, [it])),
  )
  .registerFunction('Base64.encode(bytes): string', (_: Base64, bytes: Uint8Array) =>
    Buffer.from(bytes).toString('base64'),
  )
  .registerFunction('Base64.decode(string): bytes', (_: Base64, text: string) => Buffer.from(text, 'base64'))
  .registerFunction('list.first(): optional<dyn>', (list: unknown[]) => Optional.of(list.at(0)))
  .registerFunction('list.last(): optional<dyn>', (list: unknown[]) => Optional.of(list.at(-1)))
  .registerFunction('OptionalNamespace.ofNonZeroValue(dyn): optional<dyn>', (_: unknown, value: unknown) =>
    Optional.of(isZero(value) ? undefined : value),
  )

/** Throws unless it is an expression that can give true or false. */
export function compileExpression(source: string): ParseResult {
  const expression = CEL.parse(inPlainCel(source))
  const { type, error } = expression.check()
  if (error) throw error
  if (type !== 'bool' && type !== 'dyn') throw new Error(`it gives ${type}, not true or false`)
  return expression
}

/** The same expression, with what cel-js reads otherwise than Flux put in forms that it reads alike. */
function inPlainCel(source: string): string {
  const rewritten = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(rewritten)
    const { op, args } = (value ?? {}) as Partial<ASTNode>
    if (!op || op === 'value') return value
    const node = { op, args: rewritten(args) } as ASTNode
    const plain = plainFormOf(node)
    return plain ? { op: 'id', args: `(${plain})` } : node
  }
  return serialize(rewritten(CEL.parse(source).ast) as ASTNode)
}

function plainFormOf(node: ASTNode): string | undefined {
  if (node.op === 'call' && node.args[0] === 'has') {
    const [selection] = node.args[1]
    // cel-js takes only a chain of fields from a variable.
    return selection?.op === '.'
      ? `cel.bind(holder, ${serialize(selection.args[0])}, has(holder.${selection.args[1]}))`
      : undefined
  }
  if (node.op !== 'rcall') return undefined
  const [name, receiver, [first, second]] = [
    node.args[0],
    `(${serialize(node.args[1])})`,
    node.args[2].map((it) => serialize(it)),
  ]
  if (name === 'matches') return `matches(${receiver}, ${first})`
  if (name !== 'optMap' && name !== 'optFlatMap') return undefined
  const mapped = `cel.bind(${first}, ${receiver}.value(), ${second})`
  return `${receiver}.hasValue() ? dyn(${name === 'optMap' ? `optional.of(${mapped})` : mapped}) : dyn(optional.none())`
}
