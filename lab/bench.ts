import { readFileSync } from 'node:fs'
import { cpus, totalmem } from 'node:os'
import { BENCHMARKS } from './benchmarks.js'
import { startLab, type LabInfo } from './lab.js'

const chosen = process.argv.slice(2)
const unknown = chosen.find((name) => !(name in BENCHMARKS))
if (unknown)
  throw new Error(`There is no benchmark "${unknown}". Choose from: ${Object.keys(BENCHMARKS).join(', ')}.`)

const own = process.env.LAB ? undefined : await startLab()
try {
  const lab = own ?? (JSON.parse(readFileSync(process.env.LAB ?? '', 'utf8')) as LabInfo)
  console.log(
    `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, shared with the lab. Argo CD ${lab.argocd.version}.`,
  )
  for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
    if (chosen.length === 0 || chosen.includes(name))
      for await (const line of benchmark(lab)) console.log(line)
  }
} finally {
  await own?.stop()
}
process.exit()
