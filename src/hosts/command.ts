import { parseArgs } from 'node:util'
import { messageOf } from '../base/errors.js'
import { logText } from '../base/escape.js'
import { Secrets } from '../base/secrets.js'
import { didYouMean } from '../base/text.js'
import { mintOidcToken } from '../github/oidc.js'
import { INPUT_LIST } from '../inputs/table.js'
import { OPERATIONS } from '../model/request.js'
import { titleOf } from '../report/markdown.js'
import { detailsOf, resourceTable } from '../report/terminal.js'
import { cancellation, type Host } from './host.js'
import { runStep } from './step.js'
import * as parsers from '../inputs/parsers.js'

const SWITCHES = INPUT_LIST.filter(
  ({ parse }) => parse === parsers.boolean || parse === parsers.switchOrName,
).map(({ name }) => name)

const SHORT_FLAGS: Record<string, string> = { namespace: 'n', manifests: 'f' }

export async function runCommand(args: string[]): Promise<number> {
  const printError = (text: string): void => void process.stderr.write(`${text}\n`)
  if (args.length === 0 || args.includes('--help') || args.includes('-h')) {
    console.log(help())
    return args.length === 0 ? 1 : 0
  }
  const asJson = args.includes('--json')
  let given: Map<string, string> | undefined
  const host: Host = {
    // Parsed inside the step, so that a bad flag is reported like any bad input.
    read: (name) => (given ??= parseFlags(args.filter((arg) => arg !== '--json'))).get(name),
    env: process.env,
    secrets: new Secrets(),
    cancelled: cancellation().signal,
    print: printError,
    mintToken: (audience) => mintOidcToken(audience, process.env, host.secrets),
    save: () => {},
  }
  const report = await runStep(host, () => {})
  const lines = [
    ...resourceTable(report),
    ...detailsOf(report),
    ...report.warnings.map((warning) => `Warning: ${warning}`),
    `${titleOf(report)}. ${report.message}`,
  ]
  console.log(asJson ? JSON.stringify(report, undefined, 2) : lines.map(logText).join('\n'))
  return report.result === 'succeeded' ? 0 : 1
}

function parseFlags(args: string[]): Map<string, string> {
  const names = INPUT_LIST.map(({ name }) => name)
  const unknown = args.map((arg) => /^--([^=]+)/.exec(arg)?.[1]).find((name) => name && !names.includes(name))
  if (unknown) throw new Error(`There is no flag --${unknown}.${didYouMean(unknown, names)} See --help.`)
  // A switch stands alone, unless true or false follows it.
  const explicit = args.map((arg, index) =>
    SWITCHES.includes(arg.slice(2)) && !/^(true|false)$/i.test(args[index + 1] ?? '') ? `${arg}=true` : arg,
  )
  const options = Object.fromEntries(
    names.map((name) => [
      name,
      { type: 'string', multiple: true, ...(SHORT_FLAGS[name] && { short: SHORT_FLAGS[name] }) } as const,
    ]),
  )
  try {
    const { values, positionals } = parseArgs({ args: explicit, options, allowPositionals: true })
    const given = new Map(Object.entries(values).map(([name, all]) => [name, all?.join('\n') ?? '']))
    const [operation, ...targets] = given.has('operation') ? [undefined, ...positionals] : positionals
    if (given.get('manifests') === '-') given.set('manifests', '/dev/stdin')
    if (operation) given.set('operation', operation)
    if (targets.length > 0) given.set('targets', [given.get('targets'), ...targets].join('\n'))
    return given
  } catch (error) {
    throw new Error(`${messageOf(error).split(/\.\s|\.?$/m)[0]}. See --help.`, { cause: error })
  }
}

function help(): string {
  const flags = INPUT_LIST.map(({ name, description, default: byDefault }) => {
    const isSwitch = SWITCHES.includes(name)
    const usage = `${SHORT_FLAGS[name] ? `-${SHORT_FLAGS[name]}, ` : ''}--${name}${isSwitch ? '' : ' <value>'}`
    const onUnlessOff = byDefault === 'true' ? ` On, unless --${name}=false.` : ''
    const note = isSwitch ? onUnlessOff : byDefault ? ` Default: ${byDefault}.` : ''
    return `  ${usage}\n      ${description.replaceAll('`', '')}${note}`
  })
  return [
    'Usage: gitops-sync <operation> [target...] [flags]',
    '',
    `Operations: ${OPERATIONS.join(', ')}`,
    '',
    '  gitops-sync sync shop --revision "$(git rev-parse HEAD)"',
    '  gitops-sync wait deployment/web -n shop',
    '  gitops-sync apply -f deploy/ --release shop --prune',
    '  helm template shop ./chart | gitops-sync diff -f - --release shop',
    '',
    'Progress goes to standard error. Only the result "succeeded" exits 0.',
    'Repeat a flag to give it several values. GitHub is asked with GITHUB_TOKEN.',
    '',
    '  --json\n      Print the report as JSON.',
    ...flags,
  ].join('\n')
}
