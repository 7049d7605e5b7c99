import { afterAll, expect } from '@jest/globals'
import { once } from 'es-toolkit/function'
import fc from 'fast-check'
import { readFileSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'
import { parse } from 'yaml'
import { startApiProxy } from '../../lab/api-proxy.js'
import { freeAddress } from '../../lab/loopback.js'
import { startSecondCluster } from '../../lab/second-cluster.js'
import { lifetime } from '../../src/base/lifetime.js'
import { stepsIn } from '../support/manual.js'
import { fleetOf, HERE, kubeconfigOf, NEW, OLD, outcomesOf, serversOf, TO_NEW } from './support/fleet.js'
import { expectResult, FULL, lab, scenario, slow, warningsOf, withFlux } from './support/scenario.js'

let started
const secondCluster = once(() => (started = startSecondCluster(lab, true)))
afterAll(async () => (await started)?.stop())

/** Two API servers, each with its own controllers. */
const placesFor = async (scene) => ({ eu: HERE(scene), us: await secondCluster() })
const BY_COMMIT = { 'write-back': 'commit', images: TO_NEW }
const SHOPS = { 'shop@eu': {}, 'shop@us': {} }

async function deadPlace() {
  const server = `https://${await freeAddress()}`
  return { ...lab, server, argocd: { ...lab.argocd, server } }
}

const WAYS = {
  contexts: (places) => ({ kubeconfig: kubeconfigOf(places), context: '*' }),
  servers: (places) => ({ ...serversOf(places), context: undefined }),
}

slow(
  'the example of waves deploys to three clusters in order, and takes all back after a crash',
  async (scene) => {
    const [{ with: example }] = stepsIn(parse(readFileSync('examples/waves.yml', 'utf8')))
    const third = await startSecondCluster(lab, true)
    try {
      const places = { staging: HERE(scene), 'prod-eu-north': await secondCluster(), 'prod-us': third }
      const members = { 'shop@staging': {}, 'shop@prod-eu-north': {}, 'shop@prod-us': { lasts: 0 } }
      const fleet = await fleetOf(scene, 'manual', members, places)
      const deploy = (images) =>
        fleet.run({
          ...example,
          kubeconfig: kubeconfigOf({ ...places, dev: places.staging }),
          selector: `fleet=${scene.name}`,
          waves: example.waves.replace('15m', '2s'),
          grace: '1s',
          images,
        })
      const before = await fleet.config.tip()

      expectResult(await deploy('lab/ready:v2'), 'succeeded', 'All 3 targets are healthy.')
      expect(await fleet.commitsSince(before)).toEqual([
        ['shop-staging'],
        ['shop-prod-eu-north'],
        ['shop-prod-us'],
      ])

      expectResult(await deploy(TO_NEW), 'failed', /Wave 3/)
      expect(await fleet.images()).toEqual(fleet.each('lab/ready:v2'))
      await fleet.sweep()
    } finally {
      await third.stop()
    }
  },
)

for (const [way, inputsFor] of Object.entries(WAYS))
  scenario(
    `${way}: namesakes in two places go in waves, and a third place that is down fails only its own`,
    async (scene) => {
      const places = await placesFor(scene)
      const fleet = await fleetOf(scene, 'manual', SHOPS, places)
      const before = await fleet.config.tip()
      const waves = `- targets: '*@us'\n- tolerate: 1`

      const step = await fleet.run({
        ...inputsFor({ ...places, ap: await deadPlace() }),
        ...BY_COMMIT,
        waves,
      })

      expectResult(
        step,
        'failed',
        /^1 of 3 targets did not succeed\. Wave 2: Application argocd\/\*@ap: Cannot reach/,
      )
      expect(outcomesOf(step)).toEqual({
        'shop@us': '1 succeeded',
        '*@ap': '2 failed',
        'shop@eu': '2 succeeded',
      })
      expect(await fleet.commitsSince(before)).toEqual([['shop-us'], ['shop-eu']])
      expect(await fleet.images()).toEqual(fleet.each(NEW))

      await fleet.commit('lab/dies:v3', ['shop@us'])
      const us = { ...inputsFor(places), selector: undefined, targets: fleet.target('shop@us') }
      expectResult(await fleet.run(us), 'succeeded', /-shop@us is healthy/)
      const status = await fleet.run({ ...inputsFor(places), operation: 'status' })
      expect(status.summary).toContain('| Image | `eu` | `us` |')
      expect(status.summary).toContain('| `lab/dies` ⚠️&nbsp;differs | `v2` | `v3` |')

      const promote = {
        ...us,
        targets: fleet.target('shop@eu'),
        'write-back': 'commit',
        'images-from': us.targets,
      }
      expectResult(await fleet.run(promote), 'succeeded', /promoted from Application argocd\/\S+@us/)
      expect(await fleet.images()).toEqual(fleet.each('lab/dies:v3'))
      await fleet.sweep()
    },
    { when: FULL },
  )

scenario(
  "each place gets only its own credentials, and a place's failure is its own",
  async (scene) => {
    const places = await placesFor(scene)
    const fleet = await fleetOf(scene, 'manual', SHOPS, places)
    const proxied = async ({ server, authority }) => startApiProxy({ ...lab, server, authority })
    const [eu, us] = await Promise.all([places.eu, places.us].map((it) => proxied({ ...it, ...it.argocd })))
    const through = (place, { server }) => ({ ...place, argocd: { ...place.argocd, server } })
    const inputs = serversOf({ eu: through(places.eu, eu), us: through(places.us, us) })

    const step = await fleet.run({ ...inputs, 'argocd-headers': 'us=X-Gate: only-for-us', images: TO_NEW })

    expectResult(step, 'succeeded')
    const sent = ({ exchanges }, name) => [...new Set(exchanges.map(({ headers }) => headers[name]))]
    expect([sent(eu, 'x-gate'), sent(us, 'x-gate')]).toEqual([[undefined], ['only-for-us']])
    expect(JSON.stringify(eu.exchanges.map(({ headers }) => headers))).not.toContain(
      places.us.argocd.tokens.admin,
    )
    expect(JSON.stringify(us.exchanges.map(({ headers }) => headers))).not.toContain(
      places.eu.argocd.tokens.admin,
    )
    for (const proxy of [eu, us]) proxy.close()

    const rejected = kubeconfigOf({ ...places, us: { ...places.us, token: 'expired' } })
    const half = await fleet.run({ kubeconfig: rejected })
    expect(outcomesOf(half)).toEqual({ 'shop@eu': 'succeeded', '*@us': 'failed' })
    const doctor = await fleet.run({ kubeconfig: rejected, operation: 'doctor' })
    expectResult(doctor, 'failed', /^Kubernetes in us: The cluster rejected/)
    const narrow = await fleet.run({ operation: 'status', selector: undefined, targets: fleet.all[0].name })
    expect([Object.keys(outcomesOf(narrow)), warningsOf(narrow)]).toEqual([
      Object.keys(SHOPS),
      expect.not.stringContaining('No target'),
    ])
    await fleet.sweep()
  },
  { when: FULL },
)

scenario(
  'a file that a later wave reads in another place is found, and health-rules need no first place',
  async (scene) => {
    const places = await placesFor(scene)
    const fleet = await fleetOf(scene, 'manual', SHOPS, places)
    const before = await fleet.config.tip()
    const [eu, us] = fleet.all
    const moveTo = ({ folder }) =>
      us.cluster.patch(scene.ref('app', us.name), { spec: { source: { path: folder } } })
    await moveTo(eu)

    const step = await fleet.run({ ...BY_COMMIT, waves: '- size: 1' })

    expectResult(step, 'failed', /cannot hold: wave 1 changes shop-eu\/kustomization.yaml/)
    expect(await fleet.config.tip()).toBe(before)

    await moveTo(us)
    const ruled = await fleet.run({
      ...WAYS.contexts({ ...places, ap: await deadPlace() }),
      'health-rules': '- { apiVersion: apps/v1, kind: Deployment, current: "status.readyReplicas > 0" }',
    })
    expect(outcomesOf(ruled)).toEqual({ '*@ap': 'failed', 'shop@eu': 'succeeded', 'shop@us': 'succeeded' })
    await fleet.sweep()
  },
  { when: FULL },
)

scenario(
  'a place that goes down after the push does not keep the other from going back',
  async (scene) => {
    const places = await placesFor(scene)
    const fleet = await fleetOf(scene, 'manual', { ...SHOPS, 'top@eu': { lasts: 0 } }, places)
    let isDown = false
    const us = await startApiProxy(places.us, { faultFor: () => (isDown ? 'unavailable' : undefined) })
    const running = fleet.start({
      ...WAYS.contexts({ ...places, us: { ...places.us, server: us.server } }),
      ...BY_COMMIT,
      waves: '- size: 2',
      'rollback-on-failure': 'all',
      grace: '5s',
    })
    await running.logged('Wave 2 of 2')
    isDown = true

    expectResult(await running.result, 'failed', /Rolled back: 2 targets\. Not rolled back: \w+-shop@us\.$/)
    expect(await fleet.images()).toEqual({ 'shop@eu': OLD, 'shop@us': NEW, 'top@eu': OLD })
    us.close()
    await fleet.sweep()
  },
  { when: FULL },
)

withFlux('with Flux', () => {
  scenario('one commit serves two clusters, and the one that fails goes back alone', async (scene) => {
    const fleet = await fleetOf(scene, 'flux', { ...SHOPS, 'shop@us': { lasts: 0 } }, await placesFor(scene))
    const step = await fleet.run({ ...BY_COMMIT, 'rollback-on-failure': 'true', grace: '1s' })
    expect(outcomesOf(step)).toEqual({ 'shop@eu': 'succeeded', 'shop@us': 'failed' })
    expect(await fleet.images()).toEqual({ 'shop@eu': NEW, 'shop@us': OLD })
    await fleet.sweep()
  })
})

const IDS = ['a@eu', 'a@us', 'b@eu', 'b@us']
const BAKE_S = 2
const ENGINES = [
  'auto',
  'manual',
  'manual, by override',
  'manual, by a commit of its own',
  ...(lab.flux ? ['flux'] : []),
]

const trial = fc.record({
  engine: fc.constantFrom(...ENGINES),
  way: fc.constantFrom(...Object.keys(WAYS)),
  size: fc.constantFrom(1, 2, '50%', 3),
  /** Which target crashes on the new image, and after how many seconds. */
  crash: fc.option(fc.record({ id: fc.constantFrom(...IDS), lasts: fc.constantFrom(0, 1) }), {
    freq: 4,
    nil: undefined,
  }),
  killsAtMs: fc.array(fc.integer({ min: 500, max: 14_000 }), { maxLength: 2 }),
  lagsMs: fc.array(fc.integer({ min: 0, max: 1_200 }), { minLength: 12, maxLength: 12 }),
})
// A second Argo CD is too slow for CI.
const { SEED = 1, RUNS = FULL ? 1 : 0 } = process.env

for (const [index, drawn] of fc
  .sample(trial, { seed: Number(SEED), numRuns: Number(RUNS), unbiased: true })
  .entries())
  scenario(
    `seeded trial ${index + 1} keeps the order, and its undo is whole: ${drawn.engine}`,
    async (scene) => {
      const { engine, size, crash, killsAtMs, lagsMs } = drawn
      const way = engine === 'flux' ? 'contexts' : drawn.way
      const places = await placesFor(scene)
      const members = Object.fromEntries(IDS.map((id) => [id, id === crash?.id ? crash : {}]))
      const fleet = await fleetOf(scene, engine.split(',')[0], members, places)
      if (engine.endsWith('of its own')) await fleet.commit(NEW)
      const change = engine.includes(',')
        ? { images: engine.endsWith('override') ? TO_NEW : undefined }
        : BY_COMMIT
      const [before, tree, specs] = [
        await fleet.config.tip(),
        await fleet.tree(),
        await specsOf(scene, fleet, engine),
      ]
      const life = lifetime()
      const pods = await watchNewPods(scene, places, life.signal)
      const lagging = await laggingPlaces(places, way, lagsMs)
      const inputs = {
        ...WAYS[way](lagging.places),
        ...change,
        waves: JSON.stringify([{ size, bake: BAKE_S }]),
        'rollback-on-failure': 'all',
        grace: '1s',
        timeout: '4m',
      }

      // A run that is started again keeps its id.
      const env = fleet.newRun()
      for (const ms of killsAtMs) {
        const { process, result } = fleet.start(inputs, env)
        await Promise.race([setTimeout(ms), result])
        process.kill('SIGKILL')
        await result
      }
      const step = await fleet.run(inputs, env)
      lagging.close()
      life.abort()

      expectResult(step, crash ? 'failed' : 'succeeded')
      const waveOf = (id) => parseInt(outcomesOf(step)[id])
      for (const [id, { createdAt }] of pods)
        for (const earlier of IDS.filter((it) => waveOf(it) < waveOf(id))) {
          expect(earlier).not.toBe(crash?.id)
          expect(createdAt - pods.get(earlier)?.readyAt).toBeGreaterThanOrEqual(BAKE_S * 1000)
        }
      expect(await fleet.images()).toEqual(fleet.each(crash ? OLD : NEW))
      if (crash) expect([await fleet.tree(), await specsOf(scene, fleet, engine)]).toEqual([tree, specs])
      else if (change === BY_COMMIT)
        expect(await fleet.commitsSince(before)).toHaveLength(step.report.waves.length)
      await fleet.sweep()
    },
  )

function specsOf(scene, fleet, engine) {
  const ref = (name) => scene.ref(engine === 'flux' ? 'ks' : 'app', name)
  return Promise.all(fleet.all.map(async ({ cluster, name }) => (await cluster.get(ref(name))).spec))
}

/** When each target's first pod of the new image was made and became ready, by its cluster's own timestamps. */
async function watchNewPods(scene, places, signal) {
  const pods = new Map()
  const onEvent = ({ metadata, spec, status }) => {
    if (spec.containers[0].image !== NEW) return
    const id = metadata.labels.app.replace('-', '@')
    const ready = status?.conditions?.find(({ type, status }) => type === 'Ready' && status === 'True')
    const { createdAt = Date.parse(metadata.creationTimestamp), readyAt } = pods.get(id) ?? {}
    pods.set(id, { createdAt, readyAt: readyAt ?? (ready && Date.parse(ready.lastTransitionTime)) })
  }
  for (const { cluster } of Object.values(places))
    (await cluster.within(signal).collection(scene.ref('pod', ''))).subscribe(
      { onEvent, onFailure() {} },
      signal,
    )
  return pods
}

/** Each place behind a proxy that holds some answers back, and delays the start of some watches. */
async function laggingPlaces(places, way, lagsMs) {
  let turn = 0
  const replyDelayMs = () => (turn++ % 4 === 0 ? lagsMs[(turn >> 2) % lagsMs.length] : 0)
  const proxies = []
  const lagging = {}
  for (const [name, place] of Object.entries(places)) {
    const { server } = way === 'servers' ? place.argocd : place
    const proxy = await startApiProxy({ ...place, server }, { replyDelayMs })
    proxies.push(proxy)
    lagging[name] = { ...place, server: proxy.server, argocd: { ...place.argocd, server: proxy.server } }
  }
  return { places: lagging, close: () => proxies.forEach((it) => it.close()) }
}
