/** Top first. A folder imports only from the lines below its own. */
const LAYERS = [
  ['hosts'],
  ['inputs'],
  ['workflows'],
  ['run'],
  ['engines'],
  ['verdict'],
  ['health'],
  ['diff', 'edit'],
  ['render'],
  ['report'],
  ['argocd'],
  ['github', 'git', 'kube'],
  ['http'],
  ['model'],
  ['base'],
]

const within = (folders) => `^src/(${folders.join('|')})/`
const rule = (name, from, to) => ({ name, severity: 'error', from, to })

export default {
  forbidden: [
    rule('no-cycles', {}, { circular: true }),
    ...LAYERS.slice(1).map((layer, index) =>
      rule(
        'imports-point-down',
        { path: within(layer) },
        { path: within(LAYERS.slice(0, index + 1).flat()) },
      ),
    ),
    rule(
      'engines-do-not-know-each-other',
      { path: '^src/engines/([^/]+)/' },
      { path: '^src/engines/[^/]+/', pathNot: '^src/engines/($1|deletion)/' },
    ),
    rule(
      'engines-do-not-know-github',
      { path: within(['run', 'engines', 'verdict', 'health']) },
      { path: '^src/github/|/@(actions|octokit)/' },
    ),
  ],
  options: { tsPreCompilationDeps: true, doNotFollow: { path: 'node_modules' } },
}
