import { createServer } from 'node:http'
import { omit } from 'es-toolkit/object'
import { send } from '../../../lab/admin.js'
import { deployment, service } from '../../../lab/fixtures.js'
import { listen, LOOPBACK } from '../../../lab/loopback.js'
import { ENGINES } from './engines.js'
import { lab, recorded } from './scenario.js'

/** Flagger takes a step every ten seconds at the most. */
export const PATIENT = { timeout: '4m' }

/** What an analysis asks: Prometheus, a web metric, and webhooks that refuse while their path is in `shut`. */
export async function analysisServer() {
  const state = { value: 99, shut: new Set() }
  const server = createServer(({ url }, response) => {
    const { value, shut } = state
    if (shut.has(url)) return response.writeHead(403).end('not today')
    response.setHeader('content-type', 'application/json')
    const isProbe = url.includes('vector')
    response.end(JSON.stringify({ value, data: { result: [{ value: [0, `${isProbe ? 1 : value}`] }] } }))
  })
  return Object.assign(state, { url: `http://${LOOPBACK}:${await listen(server)}` })
}

/** `body` gets the scene, a way to deploy objects through the engine, and the server that analyses ask. */
const scenarioUnder = (controller) => (engines, title, body) => {
  for (const engine of [engines].flat())
    recorded(
      `${engine}: ${title}`,
      async (scene) => {
        const inputsFor = async (objects) =>
          (scene.deployed = { ...(await ENGINES[engine](scene, objects)), ...PATIENT })
        const start = async (objects, inputs) => scene.start({ ...(await inputsFor(objects)), ...inputs })
        const deploy = async (objects, inputs) => (await start(objects, inputs)).result
        /** Another operation on what was last deployed. */
        const run = (operation, inputs) =>
          scene.run({ ...omit(scene.deployed, ['manifests']), operation, ...inputs })
        await body(scene, { deploy, start, run, inputsFor, analysis: await analysisServer() })
      },
      { when: lab.canaries.includes(controller) },
    )
}

export const flaggerScenario = scenarioUnder('flagger')
export const rolloutScenario = scenarioUnder('rollouts-controller')

/** As Flagger's and Argo Rollouts' manuals advise, it leaves the count of replicas to them. */
export const unscaled = (image, options = {}) =>
  deployment('web', image, { ...options, spec: { replicas: undefined } })

export function canary({ url }, { hooks = {}, kind = 'Deployment', analysis = {}, spec = {} } = {}) {
  return {
    apiVersion: 'flagger.app/v1beta1',
    kind: 'Canary',
    metadata: { name: 'web' },
    spec: {
      targetRef: { apiVersion: 'apps/v1', kind, name: 'web' },
      service: { port: 80 },
      metricsServer: url,
      analysis: {
        interval: '10s',
        iterations: 1,
        threshold: 1,
        metrics: [{ name: 'success-rate', query: 'rate', thresholdRange: { min: 95 } }],
        webhooks: Object.entries(hooks).map(([name, type]) => ({ name, type, url: `${url}/${name}` })),
        ...analysis,
      },
      ...spec,
    },
  }
}

export function rollout(image, strategy, spec = {}, options = {}) {
  const { metadata, spec: plain } = deployment('web', image, { replicas: 2, ...options })
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Rollout',
    metadata,
    spec: { ...plain, strategy, ...spec },
  }
}

export const steps = (...list) => ({ canary: { steps: list } })
export const HALF = { setWeight: 50 }
export const PAUSE = { pause: {} }
export const ANALYSIS = { analysis: { templates: [{ templateName: 'checks' }] } }

export function analysisTemplate(metric) {
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'AnalysisTemplate',
    metadata: { name: 'checks' },
    spec: { metrics: [metric] },
  }
}

export const webMetric = ({ url }, more = {}) =>
  analysisTemplate({
    name: 'success-rate',
    count: 2,
    interval: '2s',
    successCondition: 'result >= 95',
    provider: { web: { url, jsonPath: '{$.value}' } },
    ...more,
  })

export const statusOf = async (scene) => (await scene.get('rollout', 'web')).status
export const pathOf = (scene) => `/apis/argoproj.io/v1alpha1/namespaces/${scene.name}/rollouts/web`
const INSTANCE = 'argo-rollouts.argoproj.io/controller-instance-id'
/** The controller leaves alone a Rollout that is labelled for another instance. */
export const holdController = (scene, id = 'other') =>
  send(scene.cluster, 'PATCH', `${pathOf(scene)}?fieldManager=lab`, {
    metadata: { labels: { [INSTANCE]: id } },
  })
export const releaseController = (scene) => holdController(scene, null)

export const blueGreen = (tag, more = {}) => [
  service('web'),
  service('preview', { selector: { app: 'web' } }),
  rollout(`lab/ready:${tag}`, { blueGreen: { activeService: 'web', previewService: 'preview', ...more } }),
]

export const template = (tag) => deployment('web', `lab/ready:${tag}`, { replicas: 0 })
export const referring = rollout('', steps(HALF, { pause: { duration: 2 } }), {
  template: undefined,
  workloadRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' },
})
