import { intersection, isSubset } from 'es-toolkit/array'
import { readFileSync, writeFileSync } from 'node:fs'
import { format, resolveConfig } from 'prettier'
import { stringify } from 'yaml'
import { INPUT_GROUPS, INPUT_LIST } from '../src/inputs/table.js'
import { OPERATIONS, SUPPORTED, type Fit, type Operation } from '../src/model/inputs.js'
import type { Family } from '../src/model/kinds.js'
import { OUTPUTS } from '../src/report/outputs.js'

const HEADER = '# Made from src/inputs/table.ts by "npm run generate".'
const MARKER = '<!-- The rest is made from src/inputs/table.ts by "npm run generate". -->'

async function write(file: string, text: string): Promise<void> {
  writeFileSync(file, await format(text, { ...(await resolveConfig(file)), filepath: file }))
}

function defaultOf(input: (typeof INPUT_LIST)[number]): string | undefined {
  return input.name === 'github-token' ? '${{ github.token }}' : input.default
}

const ENGINES: Record<Family, string> = {
  argo: 'Argo CD',
  flux: 'Flux',
  workload: 'workloads',
  release: 'manifests',
}

const FAMILIES = Object.keys(ENGINES) as Family[]

/** Lists the engines and the operations once each, unless that would claim a pair that does not fit. */
function outline(fits: Fit = SUPPORTED): string {
  const families = FAMILIES.filter((it) => fits[it]?.length)
  const operationsIn = (fit: Fit, among = families): Operation[] =>
    OPERATIONS.filter((it) => it !== 'doctor' && among.some((family) => fit[family]?.includes(it)))
  const operations = operationsIn(fits)
  const fitsAll = (family: Family): boolean =>
    isSubset(operationsIn(fits, [family]), intersection(operations, SUPPORTED[family]))
  if (!families.every(fitsAll))
    return families.map((it) => `${ENGINES[it]}: ${operationsIn(fits, [it]).join(', ')}`).join('; ')
  const parts = [
    families.length < FAMILIES.length ? families.map((it) => ENGINES[it]) : [],
    operations.length < operationsIn(SUPPORTED).length ? operations : [],
  ]
  return parts.flatMap((it) => it.join(', ') || []).join(': ') || 'all'
}

const action = {
  name: 'GitOps Sync',
  description:
    'Deploy through Argo CD, Flux or plain manifests. Green means live and healthy; red comes early and says why.',
  branding: { icon: 'refresh-cw', color: 'green' },
  inputs: Object.fromEntries(
    INPUT_LIST.map((input) => [input.name, { description: input.description, default: defaultOf(input) }]),
  ),
  outputs: Object.fromEntries(Object.entries(OUTPUTS).map(([name, description]) => [name, { description }])),
  runs: { using: 'node24', main: 'dist/main.js', post: 'dist/post.js' },
}
const withTitles = INPUT_GROUPS.reduce(
  (text, { title, inputs }) => text.replace(`\n  ${inputs[0]?.name}:\n`, `\n\n  # ${title}$&`),
  stringify(action, { lineWidth: 0 }),
)
await write('action.yml', `${HEADER}\n${withTitles}`)

const tables = [
  '## Inputs',
  ...INPUT_GROUPS.flatMap(({ title, inputs }) => [
    `\n### ${title}\n\n| Input | Default | Meaning | Applies to |\n|-|-|-|-|`,
    ...inputs.map((input) => {
      const byDefault = defaultOf(input) ? `\`${defaultOf(input)}\`` : ''
      return `| \`${input.name}\` | ${byDefault} | ${input.description} | ${outline(input.fits)} |`
    }),
  ]),
  '\n## Outputs\n\n| Output | Value |\n|-|-|',
  ...Object.entries(OUTPUTS).map(([name, description]) => `| \`${name}\` | ${description} |`),
]
const [introduction] = readFileSync('docs/reference/inputs.md', 'utf8').split(MARKER)
await write('docs/reference/inputs.md', `${introduction}${MARKER}\n\n${tables.join('\n')}\n`)
