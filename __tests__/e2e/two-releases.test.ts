import { expect } from '@jest/globals'
import fc from 'fast-check'
import { startApiProxy } from '../../lab/api-proxy.js'
import { configMap } from '../../lab/fixtures.js'
import { claim, option, release, secret, start, withMetadata } from './support/releases.js'
import { FULL, lab, scenario, until } from './support/scenario.js'

const RELEASES = ['one', 'two']
const annotated = (object, annotations) => withMetadata(object, { annotations })

/** Both releases draw from the same names. */
const OBJECTS = {
  'configmaps/a': (by) => configMap('a', { by }),
  'configmaps/b': (by) => configMap('b', { by }),
  'secrets/c': (by) => secret('c', { by }),
  'configmaps/replaced': (by) => configMap('replaced', { by }, option('Force=true,Replace=true')),
  'configmaps/hook': (by) => configMap('hook', { by }, { 'argocd.argoproj.io/hook': 'PreSync,PreDelete' }),
  'configmaps/kept': (by) => configMap('kept', { by }, option('Prune=false')),
  'persistentvolumeclaims/data': () => claim('data'),
  'persistentvolumeclaims/hook': () =>
    annotated(claim('hook'), {
      'helm.sh/hook': 'pre-install',
      'helm.sh/hook-delete-policy': 'hook-succeeded',
    }),
}
const PATHS = Object.keys(OBJECTS)
const NEVER_DELETED = /^persistentvolumeclaims|kept$/

const run = fc.record({
  operation: fc.constantFrom('apply', 'apply', 'apply', 'delete'),
  paths: fc.subarray(PATHS, { minLength: 2 }),
  takes: fc.boolean(),
  /** It is killed at this write, if it gets that far. */
  lastWrite: fc.integer({ min: 1, max: 24 }),
})
const round = fc.record({
  runs: fc.tuple(run, run),
  /** Whose write goes next, whenever both have one waiting. */
  turns: fc.array(fc.nat(1), { minLength: 40, maxLength: 40 }),
})

/** Lets the writes of two runs reach the API server one at a time, and gives each one's effect. */
async function interleave(scene, { runs, turns }) {
  const read = (path) =>
    scene.cluster.connection.api
      .json({ method: 'GET', path: `/api/v1/namespaces/${scene.name}/${path}` }, scene.cluster.signal)
      .catch((error) => expect(error.code).toBe(404))
  const sides = await Promise.all(
    runs.map(async (plan, index) => {
      const side = { ...plan, name: RELEASES[index], waiting: [], writes: 0, answered: new Set() }
      side.proxy = await startApiProxy(lab, {
        onRequest: (exchange) =>
          exchange.method === 'GET' ||
          exchange.path.includes('dryRun') ||
          new Promise((letGo) => side.waiting.push({ exchange, letGo })),
        onChunk: (exchange) => void side.answered.add(exchange),
      })
      const { operation, takes, paths } = plan
      const inputs =
        operation === 'apply'
          ? { prune: true, wait: 'applied', 'ignore-resources': 'pvc/*', 'take-ownership': takes }
          : {}
      const objects = [configMap(side.name), ...paths.map((path) => OBJECTS[path](side.name))]
      side.step = start(
        scene,
        objects,
        release(scene, { operation, release: side.name, kubeconfig: side.proxy.kubeconfig, ...inputs }),
      )
      void side.step.result.then(() => (side.hasEnded = true))
      return side
    }),
  )
  const effects = []
  for (let turn = 0; ; turn++) {
    await until(
      'each run to write or end',
      () => sides.every((it) => it.hasEnded || it.waiting.length > 0),
      90_000,
      5,
    )
    const ready = sides.filter(({ hasEnded }) => !hasEnded)
    if (ready.length === 0) break
    const side = ready[turns[turn % turns.length] % ready.length]
    const { exchange, letGo } = side.waiting.shift()
    const path = PATHS.find((it) => exchange.path.split('?')[0].endsWith(`/${it}`))
    const before = path && (await read(path))
    letGo()
    await until('the answer', () => side.answered.has(exchange) || side.hasEnded, 90_000, 5)
    if (before) effects.push({ side, method: exchange.method, path, before, after: await read(path) })
    if (++side.writes === side.lastWrite) side.step.process.kill('SIGKILL')
    if (side.writes === side.lastWrite) await side.step.result
  }
  for (const { proxy } of sides) proxy.close()
  return effects
}

const ownerOf = (object) => object?.metadata.annotations['gitops-sync/release'].split('/')[1]
const essenceOf = (object) =>
  object && {
    uid: object.metadata.uid,
    going: object.metadata.deletionTimestamp,
    owner: ownerOf(object),
    data: object.data,
  }

for (const seed of FULL ? [1, 2, 3, 4] : [1]) {
  scenario(
    `two releases that apply, prune, delete and die lose no data, nor each other's objects (seed ${seed})`,
    async (scene) => {
      const effects = []
      for (const plan of fc.sample(round, { seed, numRuns: FULL ? 12 : 5, unbiased: true }))
        effects.push(...(await interleave(scene, plan)))

      const contested = effects.filter(({ side, before }) => ownerOf(before) !== side.name)
      for (const { side, method, path, before, after } of contested) {
        // With take-ownership an apply may overwrite or replace what it declares, and nothing else.
        const mayTake = side.operation === 'apply' && side.takes && side.paths.includes(path)
        if (mayTake && (method === 'PATCH' || /replaced|hook/.test(path))) continue
        expect({ path, method, ...essenceOf(after) }).toEqual({ path, method, ...essenceOf(before) })
      }
      for (const { path, before, after } of effects.filter((it) => NEVER_DELETED.test(it.path)))
        expect({ path, ...essenceOf(after) }).toMatchObject({
          path,
          uid: before.metadata.uid,
          going: undefined,
        })
      // The draws must have made the releases meet, and delete.
      expect([contested.length, effects.filter(({ method }) => method === 'DELETE').length]).not.toContain(0)
    },
  )
}
