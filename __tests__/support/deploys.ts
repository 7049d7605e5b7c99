import { application, fluxObject, gitRepository, kustomization } from '../../lab/fixtures.js'
import { GitHost } from '../../lab/git-host.js'
import { systemClock } from '../../src/base/clock.js'
import { Secrets } from '../../src/base/secrets.js'
import { absentCluster } from '../../src/clients/kube/absent.js'
import { parseInputs } from '../../src/inputs/check.js'
import { requestOf } from '../../src/inputs/intent.js'
import { isKind } from '../../src/model/kinds.js'
import { identityOf, keyOf, refOf } from '../../src/model/objects.js'
import { plannerOfDeploy, plannerOfRollback } from '../../src/plans/write-back/planners.js'
import { deliver } from '../../src/plans/write-back/delivery.js'
import { unlessHeld } from '../../src/plans/write-back/holds.js'
import { Sender } from '../../src/plans/write-back/sender.js'
import { WrittenTarget } from '../../src/plans/write-back/written-target.js'
import { Renderer } from '../../src/render/renderer.js'
import { RenderTools } from '../../src/render/tools.js'
import { Run } from '../../src/run/run.js'
import { Sites } from '../../src/run/sites.js'
import { gitWith, repositoryAt, scratch, served, surroundings } from './git.js'

export const RUNS_URL = 'https://github.example/acme/shop/actions/runs'

/** A real repository on a real Git host, and the part of a step that writes to it. No controller runs. */
export async function configOnHost(PATH = process.env.PATH, given = undefined) {
  const host = given ?? (await new GitHost(served, () => 'write').start())
  const repo = repositoryAt(host)
  const source = (spec) => ({ repoURL: repo.url, targetRevision: 'main', ...spec })
  const commit = async (files, message = undefined) => {
    await repo.git('reset', '--quiet', '--hard').catch(() => {})
    await repo.commit(files)
    if (message) await repo.git('commit', '--quiet', '--amend', `--message=${message}`)
    return repo.git('rev-parse', 'main')
  }
  return {
    host,
    repo,
    commit,
    source,
    tip: () => repo.git('rev-parse', 'main'),
    read: (file) => repo.git('show', `main:${file}`),
    message: () => repo.git('log', '-1', '--format=%B', 'main'),
    changedSince: async (since) =>
      (await repo.git('diff', '--name-only', since, 'main')).split('\n').filter(Boolean),
    app: (name, spec, more = {}) => application(name, repo.url, name, { source: source(spec), ...more }),

    /** A Kustomization with its source, and the releases of these names that it has applied. */
    flux(namespace, path, releases = [], spec = {}) {
      const labels = {
        'kustomize.toolkit.fluxcd.io/name': 'apps',
        'kustomize.toolkit.fluxcd.io/namespace': namespace,
      }
      const live = releases.map((name) => fluxObject('HelmRelease', name, namespace, {}))
      return [
        ...live.map((it) => ({ ...it, metadata: { ...it.metadata, labels } })),
        kustomization('apps', namespace, { path, ...spec }),
        gitRepository('repo', namespace, repo.url),
      ]
    },

    /** `seen` are the objects that the step can read besides its targets. A refusal is returned, as `refusal`. */
    async run(
      targets,
      inputs,
      { seen = [], origin = {}, live = undefined, clock = systemClock, forge = {}, token = 'token' } = {},
    ) {
      const given = { targets: 'any', 'write-back': 'commit', ...inputs }
      const { intent, goal, settings } = requestOf(parseInputs((name) => given[name]))
      const { signal } = surroundings
      const git = gitWith(token, host, clock)
      const secrets = new Secrets()
      const home = clusterOf([...targets, ...seen])
      const run = new Run({
        sites: new Sites([{ cluster: home }], undefined, { forDestination: () => home }),
        clock,
        git,
        secrets,

        origin: { runUrl: `${RUNS_URL}/50`, ...origin },
        renderer: new Renderer(new RenderTools(git, scratch, { PATH }, signal), secrets),
        log() {},
      })
      const refs = targets.map((it) => identityOf(refOf(it)))
      const task = run.task(refs[0], home, { goal, settings, shared: run.shared }, signal)
      const outcome = {}
      try {
        const written = await Promise.all(refs.map((ref) => WrittenTarget.read(task.beside(ref))))
        const planner =
          intent.is === 'commit'
            ? plannerOfDeploy(task, written, intent, live)
            : plannerOfRollback(task, written, intent)
        const sender = new Sender({ ...forge, clock, signal }, intent, task)
        const own = written.flatMap((it) => it.own)
        let sent = []
        const plan = await deliver(
          task,
          git,
          sender.unlessUnsendable(forge.waiter ? unlessHeld(planner, own, intent.writeBack) : planner),
          sender.sendFor(() => ({ name: intent.is, identity: '' })),
          (delivered) => ({ sent, inDoubt: outcome.inDoubt } = delivered),
        )
        for (const { commit, pullRequest } of sent)
          outcome.landed = !pullRequest
            ? commit
            : forge.waiter
              ? await pullRequest.merged(forge.waiter)
              : pullRequest.note
        outcome.wanted = Object.fromEntries(
          plan.wantedImages.map(({ target, images }) => [target.ref.name, images]),
        )
      } catch (error) {
        if (!error.result) throw error
        outcome.refusal = `${error.result}: ${error.message}`
      }
      return { ...outcome, warnings: [...run.warnings].join('\n') }
    },
  }
}

/** It holds these objects, and grants nothing else. */
function clusterOf(objects) {
  const cluster = absentCluster(systemClock, surroundings.signal)
  return Object.assign(cluster, {
    within: () => cluster,
    get: async (ref) => objects.find((it) => keyOf(refOf(it)) === keyOf(ref)),
    list: async (scope) =>
      objects.filter(
        (it) => isKind(refOf(it), scope) && [it.metadata.namespace, ''].includes(scope.namespace),
      ),
  })
}
