import { expect, test } from '@jest/globals'
import { spawnSync } from 'node:child_process'
import { ROOT } from '../../lab/runner.js'

test.each([
  ['gives 0, beside an open handle', 'Promise.resolve((setInterval(() => {}, 1e3), 0))', 0],
  ['gives 2', 'Promise.resolve(2)', 2],
  ['throws', 'Promise.reject(new Error())', 1],
  ['is left waiting for nothing', 'new Promise(() => {})', 1],
])('the exit code when the work %s', (_, work, code) => {
  const script = `import('./src/hosts/exit.ts').then(({ exitAfter }) => void exitAfter(${work}))`
  expect(spawnSync(process.execPath, ['--import', 'tsx', '-e', script], { cwd: ROOT }).status).toBe(code)
})
