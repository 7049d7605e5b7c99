import { minify, transformFileSync } from '@swc/core'
import ncc from '@vercel/ncc'
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { globSync } from 'tinyglobby'

const ENTRIES = ['main', 'post', 'cli']
const LICENSES = 'licenses.txt'
/** @actions/core would load these, and with them a whole HTTP client, for functions that are never called. */
const UNUSED = ['./oidc-utils.js', '@actions/exec']

function write(name: string, content: string | Buffer, mode?: number): void {
  mkdirSync(dirname(`dist/${name}`), { recursive: true })
  writeFileSync(`dist/${name}`, content, { mode })
}

/**
 * Each module is a function in parentheses, which tell V8 to compile it at once and not to parse it twice. They save
 * an eighth of the start-up, so they pass the minifier as those of a call.
 */
async function minified(code: string): Promise<string> {
  const marked = code.replace(/^\/\*\*\*\/ \(/gm, 'KEEP_PARENTHESES(')
  const small = await minify(marked, { module: false, format: { comments: false, asciiOnly: true } })
  return small.code.replaceAll('KEEP_PARENTHESES(', '(')
}

// ncc's own loader would turn each import into a require. Its ids for modules come from their paths, so the
// JavaScript goes to a fixed place in the project, which makes the bundle the same in any folder.
rmSync('dist', { recursive: true, force: true })
for (const file of globSync('src/**/*.ts')) {
  const jsc = { target: 'es2023', transform: { verbatimModuleSyntax: true } } as const
  write(file.replace(/\.ts$/, '.js'), transformFileSync(file, { jsc }).code)
}
// ncc takes one entry point, and a build for each would hold what they share three times.
write('entries.js', ENTRIES.map((it) => `export const ${it} = () => import('./src/${it}.js')`).join('\n'))

// What only some inputs need is imported on demand. It becomes a chunk, and so costs the other steps no start-up.
const { code, assets } = await ncc(resolve('dist/entries.js'), {
  // An ES module's import of one of Node's own runs all its getters, which load much that is never used.
  esm: false,
  externals: Object.fromEntries(UNUSED.map((it) => [it, './unused.js'])),
  license: LICENSES,
  cache: false,
  quiet: true,
})
const { [LICENSES]: licenses, ...chunks } = assets

rmSync('dist', { recursive: true })
// ncc's own option would minify only the first of these.
for (const [name, { source }] of Object.entries({ 'index.js': { source: code }, ...chunks }))
  write(`chunks/${name}`, await minified(source.toString()))
write('chunks/unused.js', '')
for (const entry of ENTRIES) {
  const start = `require('./chunks/index.js').${entry}()\n`
  if (entry === 'cli') write('cli.js', `#!/usr/bin/env node\n${start}`, 0o755)
  else write(`${entry}.js`, start)
}
write('package.json', '{ "type": "commonjs" }\n')
write(LICENSES, licenses?.source ?? '')
