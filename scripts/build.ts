import { chmodSync, readFileSync, writeFileSync } from 'node:fs'
import { build } from 'rolldown'
import { globSync } from 'tinyglobby'

const { output } = await build({
  input: ['src/main.ts', 'src/post.ts', 'src/cli.ts'],
  platform: 'node',
  // Else a chunk would require an entry point for what they share, and could run it twice.
  preserveEntrySignatures: 'strict',
  transform: { target: 'node20' },
  // @actions/core would load a whole HTTP client for a function that is never called.
  treeshake: {
    moduleSideEffects: [{ test: /@actions[\\/](core|exec|io|http-client)[\\/]/, sideEffects: false }],
  },
  output: {
    dir: 'dist',
    cleanDir: true,
    // What only some inputs need is imported on demand, and so costs the other steps no start-up.
    chunkFileNames: 'chunks/[name]-[hash].js',
    // An ES module's import of one of Node's own runs all its getters, which load much that is never used.
    format: 'cjs',
    strict: true,
    minify: true,
    comments: false,
  },
})
writeFileSync('dist/package.json', '{ "type": "commonjs" }\n')
chmodSync('dist/cli.js', 0o755)

const folders = output
  .flatMap((file) => (file.type === 'chunk' ? file.moduleIds : []))
  .flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? [])
const notices = [...new Set(folders)].sort().map((folder) => {
  const { name, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8')) as Record<
    string,
    string
  >
  const files = globSync('licen[cs]e*', { cwd: folder, absolute: true, caseSensitiveMatch: false }).sort()
  return [name, license, ...files.map((file) => readFileSync(file, 'utf8'))].join('\n')
})
writeFileSync('dist/licenses.txt', notices.join('\n\n'))
