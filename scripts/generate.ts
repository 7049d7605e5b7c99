import { readFileSync, writeFileSync } from 'node:fs'
import { format, resolveConfig } from 'prettier'
import { parse, stringify } from 'yaml'
import { describeFit } from '../src/inputs/request.js'
import { INPUT_LIST } from '../src/inputs/table.js'
import { OUTPUTS } from '../src/report/outputs.js'

type Entries = Record<string, { description: string; default?: string }>

async function write(file: string, text: string): Promise<void> {
  writeFileSync(file, await format(text, { ...(await resolveConfig(file)), filepath: file }))
}

const action = {
  name: 'GitOps Sync',
  description:
    'Deploy through Argo CD, Flux or plain manifests. Green means live and healthy; red comes early and says why.',
  branding: { icon: 'refresh-cw', color: 'green' },
  inputs: Object.fromEntries(
    INPUT_LIST.map(({ name, description, default: byDefault }) => [
      name,
      { description, default: name === 'github-token' ? '${{ github.token }}' : byDefault },
    ]),
  ),
  outputs: Object.fromEntries(Object.entries(OUTPUTS).map(([name, description]) => [name, { description }])),
  runs: { using: 'node24', main: 'dist/main.js', post: 'dist/post.js' },
}
await write(
  'action.yml',
  `# Made from src/inputs/table.ts by "npm run generate".\n${stringify(action, { lineWidth: 0 })}`,
)

const { inputs, outputs } = parse(readFileSync('action.yml', 'utf8')) as { inputs: Entries; outputs: Entries }
const inputRows = Object.entries(inputs).map(([name, input]) => {
  const fits = INPUT_LIST.find((it) => it.name === name)?.fits
  return `| \`${name}\` | ${input.default ? `\`${input.default}\`` : ''} | ${input.description} | ${fits ? describeFit(fits) : 'all'} |`
})
const tables = [
  '## Inputs\n\n| Input | Default | Meaning | Applies to |\n|-|-|-|-|',
  ...inputRows,
  '\n## Outputs\n\n| Output | Value |\n|-|-|',
  ...Object.entries(outputs).map(([name, { description }]) => `| \`${name}\` | ${description} |`),
]
const MARKER = '<!-- The rest is made from action.yml by "npm run generate". -->'
const [introduction] = readFileSync('docs/inputs.md', 'utf8').split(MARKER)
await write('docs/inputs.md', `${introduction}${MARKER}\n\n${tables.join('\n')}\n`)
