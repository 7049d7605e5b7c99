import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { build, type Plugin } from 'esbuild'
import { globSync } from 'tinyglobby'

/** @actions/core loads a whole HTTP client for a function that is never called. */
const withoutUnusedClient: Plugin = {
  name: 'without-unused-client',
  setup(bundle) {
    bundle.onResolve({ filter: /^\.\/oidc-utils\.js$/ }, ({ resolveDir, path }) => ({
      path: join(resolveDir, path),
      sideEffects: false,
    }))
  },
}

rmSync('dist', { recursive: true, force: true })
const { metafile } = await build({
  entryPoints: ['src/main.ts', 'src/post.ts', 'src/cli.ts'],
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  // What only some inputs need is imported on demand, and so costs the other steps no start-up.
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  minify: true,
  legalComments: 'none',
  metafile: true,
  plugins: [withoutUnusedClient],
  // Libraries in CommonJS need it for Node's own modules.
  banner: { js: "import{createRequire}from'node:module';const require=createRequire(import.meta.url);" },
})
writeFileSync('dist/package.json', '{ "type": "module" }\n')

const folders = Object.keys(metafile.inputs).flatMap(
  (file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? [],
)
const notices = [...new Set(folders)].sort().map((folder) => {
  const { name, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8')) as Record<
    string,
    string
  >
  const files = globSync('licen[cs]e*', { cwd: folder, absolute: true, caseSensitiveMatch: false }).sort()
  return [name, license, ...files.map((file) => readFileSync(file, 'utf8'))].join('\n')
})
writeFileSync('dist/licenses.txt', notices.join('\n\n'))
