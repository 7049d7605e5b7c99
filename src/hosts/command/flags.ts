import { parseArgs } from 'node:util'
import { messageOf, Refusal } from '../../base/errors.js'
import { didYouMean } from '../../base/text.js'
import * as parsers from '../../inputs/parsers.js'
import { INPUT_LIST, parseOperation } from '../../inputs/table.js'
import { EVERY_NAMESPACE, OPERATIONS, type Operation } from '../../model/inputs.js'

export const FORMATS = ['wide', 'name', 'json', 'yaml'] as const
export type Format = (typeof FORMATS)[number]

export const SWITCHES = INPUT_LIST.filter(({ parse }) =>
  [parsers.boolean, parsers.switchOrName, parsers.switchOrAuto].some((it) => it === parse),
).map(({ name }) => name)

export const SHORT_FLAGS: Record<string, string> = { namespace: 'n', manifests: 'f', selector: 'l' }

const OWN_FLAGS = {
  output: { type: 'string', short: 'o' },
  json: { type: 'boolean' },
  'all-namespaces': { type: 'boolean', short: 'A' },
} as const

const INPUT_FLAGS = Object.fromEntries(
  INPUT_LIST.map(({ name }) => [
    name,
    { type: 'string', multiple: true, ...(SHORT_FLAGS[name] && { short: SHORT_FLAGS[name] }) } as const,
  ]),
)

/** What can be told even from arguments that hold a mistake. */
export interface Arguments {
  shows?: 'help' | 'version'
  operation?: Operation
  /** As it was typed. */
  output?: string
}

export function argumentsOf(args: string[]): Arguments {
  const { values, positionals } = parseArgs({
    args: normalised(args),
    options: { ...INPUT_FLAGS, ...OWN_FLAGS },
    strict: false,
  })
  // After --operation, every argument is a target.
  const [first] = values.operation ? [] : positionals
  const named = [values.operation, first === 'help' ? positionals[1] : first].flat().find(Boolean)
  const asks = (...flags: string[]): boolean => args.some((arg) => flags.includes(arg))
  const isHelp = first === 'help' || asks('--help', '-h')
  return {
    shows: isHelp ? 'help' : first === 'version' || asks('--version') ? 'version' : undefined,
    operation: operationNamed(String(named)),
    output: values.json ? 'json' : values.output?.toString().toLowerCase(),
  }
}

/** The inputs that the arguments give, by name. */
export function inputsOf(args: string[]): Map<string, string> {
  const { values, positionals } = parseStrictly(args)
  const given = new Map(
    Object.entries(values).flatMap(([name, all]) => (Array.isArray(all) ? [[name, all.join('\n')]] : [])),
  )
  const [operation, ...targets] = given.has('operation') ? [undefined, ...positionals] : positionals
  if (operation && !operationNamed(operation))
    throw new Refusal(`There is no operation "${operation}".${didYouMean(operation, OPERATIONS)}`)
  if (operation) given.set('operation', operation)
  if (targets.length > 0) given.set('targets', [given.get('targets'), ...targets].join('\n'))
  if (given.get('manifests') === '-') given.set('manifests', '/dev/stdin')
  if (values['all-namespaces']) {
    if (given.has('namespace')) throw new Refusal('--all-namespaces cannot go with --namespace.')
    given.set('namespace', EVERY_NAMESPACE)
  }
  return given
}

function parseStrictly(args: string[]): { values: Record<string, unknown>; positionals: string[] } {
  const options = { ...INPUT_FLAGS, ...OWN_FLAGS }
  const names = Object.keys(options)
  const unknown = args.map((arg) => /^--([^=]+)/.exec(arg)?.[1]).find((name) => name && !names.includes(name))
  if (unknown) {
    const near = didYouMean(unknown, names).replace(/"([^"]+)"/g, '--$1')
    throw new Refusal(`There is no flag --${unknown}.${near}`)
  }
  try {
    return parseArgs({ args: normalised(args), options, allowPositionals: true })
  } catch (error) {
    throw new Refusal(`${messageOf(error).split(/\.\s|\.?$/m)[0]}.`)
  }
}

/** A switch stands alone, unless true or false follows it. As in kubectl, `-n=shop` is `-n shop`. */
function normalised(args: string[]): string[] {
  return args.flatMap((arg, index) => {
    if (/^-[a-z]=/.test(arg)) return [arg.slice(0, 2), arg.slice(3)]
    const isAlone =
      arg.startsWith('--') &&
      SWITCHES.includes(arg.slice(2)) &&
      !(arg === '--logs' ? /^(true|false|auto)$/i : /^(true|false)$/i).test(args[index + 1] ?? '')
    return isAlone ? `${arg}=true` : arg
  })
}

function operationNamed(name: string): Operation | undefined {
  try {
    return parseOperation(name.trim())
  } catch {
    return undefined
  }
}
