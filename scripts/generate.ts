import { readFileSync, writeFileSync } from 'node:fs'
import { format, resolveConfig } from 'prettier'
import { stringify } from 'yaml'
import { describeFit } from '../src/inputs/check.js'
import { INPUT_GROUPS, INPUT_LIST } from '../src/inputs/table.js'
import { OUTPUTS } from '../src/report/outputs.js'

const HEADER = '# Made from src/inputs/table.ts by "npm run generate".'
const MARKER = '<!-- The rest is made from src/inputs/table.ts by "npm run generate". -->'

async function write(file: string, text: string): Promise<void> {
  writeFileSync(file, await format(text, { ...(await resolveConfig(file)), filepath: file }))
}

function defaultOf(input: (typeof INPUT_LIST)[number]): string | undefined {
  return input.name === 'github-token' ? '${{ github.token }}' : input.default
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
      const fit = input.fits ? describeFit(input.fits) : 'all'
      return `| \`${input.name}\` | ${byDefault} | ${input.description} | ${fit} |`
    }),
  ]),
  '\n## Outputs\n\n| Output | Value |\n|-|-|',
  ...Object.entries(OUTPUTS).map(([name, description]) => `| \`${name}\` | ${description} |`),
]
const [introduction] = readFileSync('docs/reference/inputs.md', 'utf8').split(MARKER)
await write('docs/reference/inputs.md', `${introduction}${MARKER}\n\n${tables.join('\n')}\n`)
