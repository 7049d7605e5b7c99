import { stringify } from 'yaml'
import { configMap, deployment } from './fixtures.js'
import type { LabInfo } from './lab.js'
import { show, timeAction } from './measure.js'
import { Scene } from './scene.js'

const MIB = 2 ** 20
const repeat = (times: number, make: (index: number) => string): string =>
  Array.from({ length: times }, (_, index) => make(index)).join('')

function deployments(mebibytes: number): string {
  const env = Object.fromEntries(
    Array.from({ length: 24 }, (_, index) => [`SETTING_${index}`, `value-${index}`]),
  )
  const one = `---\n${stringify(deployment('NAME', 'lab/ready:v1', { env }), { aliasDuplicateObjects: false })}`
  return repeat(Math.floor((mebibytes * MIB) / (one.length + 8)), (index) =>
    one.replaceAll('NAME', `n${index}`),
  )
}

const header = (name: string): string =>
  `---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\ndata:\n`
const keys = (amount: number): string => header('wide') + repeat(amount, (index) => `  k${index}: v\n`)
const level = (depth: number): string =>
  `  a${depth}: &a${depth} [${repeat(10, () => (depth ? `*a${depth - 1},` : 'x,'))}]\n`
const aliases = (): string => repeat(100, (index) => header(`n${index}`) + repeat(5, level))

/** Reads and checks all of each input under a 512 MB heap. Only one object is sent, so the server's time is left out. */
export async function* largeInputs(lab: LabInfo): AsyncGenerator<string> {
  const scene = await new Scene(lab).open()
  const cases: [string, string, string?][] = [
    ['8 MiB of Deployments', deployments(8)],
    ['16 MiB of Deployments', deployments(16)],
    ['32 MiB of Deployments', deployments(31.9)],
    ['A ConfigMap of 40,000 keys', keys(40_000)],
    ['100 documents of aliases, refused', aliases(), 'failed'],
  ]
  const inputs = { operation: 'diff', manifests: '*.yaml', resources: 'ConfigMap/one', release: 'bench' }
  for (const [title, text, result] of cases) {
    scene.write({ 'large.yaml': text, 'one.yaml': configMap('one') })
    const sample = await timeAction(
      scene,
      { ...inputs, namespace: scene.name },
      undefined,
      result,
      '--max-old-space-size=512',
    )
    yield `${title}: ${show(sample)}`
  }
}
