import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { startLab } from './lab.js'

const lab = await startLab()
const file = join(lab.folder, 'lab.json')
writeFileSync(file, JSON.stringify(lab))
console.log(`export LAB=${file} KUBECONFIG=${lab.kubeconfig} PATH=${lab.bin}:$PATH`)

// Started by the tests, the lab ends with them, however they end.
process.send?.(file)
process.on('disconnect', () => void lab.stop().finally(() => process.exit()))
