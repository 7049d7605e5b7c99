/** Top first. A folder imports only from the lines below its own. */
const LAYERS = [
  ['hosts'],
  ['inputs'],
  ['plans'],
  ['run'],
  ['drivers'],
  ['deletion'],
  ['target'],
  ['verdict'],
  ['health'],
  ['diff', 'edit'],
  ['render'],
  ['report'],
  ['forge'],
  ['clients/argocd'],
  ['clients/git', 'clients/kube'],
  ['clients/http'],
  ['model'],
  ['base'],
]

const within = (folders) => `^src/(${folders.join('|')})/`
const rule = (name, from, to) => ({ name, severity: 'error', from, to })

export default {
  forbidden: [
    // Types may name each other, as a task and the drivers that it brings do.
    rule('no-cycles', {}, { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } }),
    ...LAYERS.slice(1).map((layer, index) =>
      rule(
        'imports-point-down',
        { path: within(layer) },
        { path: within(LAYERS.slice(0, index + 1).flat()) },
      ),
    ),
    rule(
      'drivers-do-not-know-each-other',
      { path: '^src/drivers/([^/]+)/' },
      { path: '^src/drivers/[^/]+/', pathNot: '^src/drivers/$1/' },
    ),
    rule(
      'drivers-do-not-know-github',
      { path: within(['run', 'drivers', 'deletion', 'target', 'verdict', 'health']) },
      { path: '^src/forge/|/@(actions|octokit)/' },
    ),
  ],
  options: { tsPreCompilationDeps: true, doNotFollow: { path: 'node_modules' } },
}
