import { argocd, fleet, names } from './benchmark-fleet.js'
import type { LabInfo } from './lab.js'
import { compare, show, timeAction, timeCommands, type Action, type Sample } from './measure.js'

const WAVES = 5
const PLACES = 10

export async function* waves(lab: LabInfo): AsyncGenerator<string> {
  const { scene, selector, commit } = await fleet(lab, 50, WAVES)
  const rings = names(WAVES).map((ring) => `ring=${ring}`)
  const inputs = { selector, waves: JSON.stringify(rings.map((ring) => ({ selector: ring }))) }
  const loop = rings.flatMap((ring) => argocd(lab, '-l', `${selector},${ring}`))
  const action: Action = () => commit().then(() => timeAction(scene, inputs))
  const peer = (): Promise<Sample> => commit().then(() => timeCommands(lab, ...loop))
  yield await compare('50 Applications in five waves', 3, action, peer)
}

/** Two cores cannot carry ten clusters, so each context has its own connection to the same one. */
export async function* places(lab: LabInfo): AsyncGenerator<string> {
  const ca = Buffer.from(lab.authority.cert).toString('base64')
  const cluster = { server: lab.server, 'certificate-authority-data': ca }
  const contexts = names(PLACES)
  const kubeconfig = JSON.stringify({
    clusters: contexts.map((name) => ({ name, cluster })),
    users: contexts.map((name) => ({ name, user: { token: lab.token } })),
    contexts: contexts.map((name) => ({ name, context: { cluster: name, user: name } })),
  })
  for (const size of [100, 500]) {
    const { scene } = await fleet(lab, size)
    const targets = names(size).map((name, index) => `${scene.name}-${name}@${contexts[index % PLACES]}`)
    const inputs = { kubeconfig, context: '*', targets: targets.join('\n'), waves: '- size: 20%' }
    yield `First sync of ${size} targets in ten places and five waves: ${show(await timeAction(scene, inputs))}`
  }
}
