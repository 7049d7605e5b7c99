import { readFileSync } from 'node:fs'
import { cpus, totalmem } from 'node:os'
import { parseArgs } from 'node:util'
import { BENCHMARKS } from './benchmarks.js'
import { bundleAt } from './bundles.js'
import { startLab, type LabInfo } from './lab.js'

const { positionals: chosen, values } = parseArgs({
  allowPositionals: true,
  options: { against: { type: 'string' } },
})
const unknown = chosen.find((name) => !(name in BENCHMARKS))
if (unknown)
  throw new Error(`There is no benchmark "${unknown}". Choose from: ${Object.keys(BENCHMARKS).join(', ')}.`)

const own = process.env.LAB ? undefined : await startLab()
try {
  const lab = own ?? (JSON.parse(readFileSync(process.env.LAB ?? '', 'utf8')) as LabInfo)
  console.log(
    `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, shared with the lab. Argo CD ${lab.argocd.version}.`,
  )
  const rival = values.against && bundleAt(values.against, lab.folder)
  if (rival) console.log(`Against the bundle of ${values.against}.`)
  for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
    if (chosen.length === 0 || chosen.includes(name))
      for await (const line of benchmark(lab, rival)) console.log(line)
  }
} finally {
  await own?.stop()
}
process.exit()
