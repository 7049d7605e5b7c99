import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { resolve } from 'node:path'
import ts from 'typescript'

type Ncc = (
  entry: string,
  options: object,
) => Promise<{ code: string; assets: Record<string, { source: string | Buffer }> }>

const ncc = createRequire(import.meta.url)('@vercel/ncc') as Ncc
const { code, assets } = await ncc(resolve('src/index.ts'), {
  minify: true,
  cache: false,
  quiet: true,
  license: 'licenses.txt',
  target: 'es2022',
})

rmSync('dist', { recursive: true, force: true })
mkdirSync('dist')
writeFileSync('dist/index.js', code)
for (const [name, { source }] of Object.entries(assets)) writeFileSync(`dist/${name}`, source)
for (const entry of ['main', 'post', 'cli']) {
  const compilerOptions = { module: ts.ModuleKind.ES2022, target: ts.ScriptTarget.ES2022 }
  const { outputText } = ts.transpileModule(readFileSync(`src/${entry}.ts`, 'utf8'), { compilerOptions })
  writeFileSync(`dist/${entry}.js`, outputText, { mode: entry === 'cli' ? 0o755 : 0o644 })
}
