import { deployment } from '../../../lab/fixtures.js'

export const AUTO = { syncPolicy: { automated: {} } }
export const APPLIED = { wait: 'applied' }

export const good = (tag = 'v1') => deployment('web', `lab/ready:${tag}`)
export const broken = (tag = 'v2') => deployment('web', `lab/crash:${tag}`)

/** The inputs for targets in the scene's namespace. */
export const on = (scene, targets, inputs = {}) => ({ targets, namespace: scene.name, ...inputs })

export const sha = (digit) => digit.repeat(40)
export const statesOf = (github) => github.deployments.map(({ statuses }) => statuses.at(-1).state)
