import { kubeconfigFor } from '../../../lab/admin.js'
import { application, deployment, gitRepository, kustomization, namespace } from '../../../lab/fixtures.js'
import { configRepository, TOKEN } from './config-repository.js'
import { expectResult, lab } from './scenario.js'
import { AUTO } from './shorthands.js'

export const OLD = 'lab/ready:v1'
/** It crashes in a target after that one's `lasts` seconds, so one image can be good here and bad there. */
export const NEW = 'lab/dies:v2'
export const TO_NEW = `lab/ready=${NEW}`
const FOR_EVER = 100_000

const overlayOf = (image) => {
  const [newName, newTag] = image.split(':')
  return { resources: ['web.yaml'], images: [{ name: 'lab/ready', newName, newTag }] }
}

/** One kubeconfig, with a context for each place. */
export function kubeconfigOf(places) {
  const each = Object.entries(places).map(([name, { server, authority, token }]) => {
    const ca = Buffer.from(authority.cert).toString('base64')
    const { clusters, users } = kubeconfigFor({ server, 'certificate-authority-data': ca }, { token })
    return { name, cluster: clusters[0].cluster, user: users[0].user }
  })
  return JSON.stringify({
    clusters: each.map(({ name, cluster }) => ({ name, cluster })),
    users: each.map(({ name, user }) => ({ name, user })),
    contexts: each.map(({ name }) => ({ name, context: { cluster: name, user: name } })),
  })
}

export function serversOf(places) {
  const lines = (valueOf) =>
    Object.entries(places)
      .map(([name, place]) => `${name}=${valueOf(place.argocd)}`)
      .join('\n')
  return {
    kubeconfig: undefined,
    'argocd-server': lines(({ server }) => server),
    'argocd-token': lines(({ tokens }) => tokens.admin),
    'argocd-ca': Object.values(places)
      .map(({ authority }) => authority.cert)
      .join('\n'),
  }
}

/**
 * Targets that each have a folder of their own in one repository, and run OLD. `engine` is `manual`, `auto` or `flux`.
 * A member is `name` or `name@place`, with its `lasts` and `labels`. `places` are clusters with their controllers.
 */
export async function fleetOf(scene, engine, members, places = undefined) {
  const all = Object.entries(members).map(([id, { lasts = FOR_EVER, labels = {} }]) => {
    const [short, place] = id.split('@')
    const name = `${scene.name}-${short}`
    const cluster = places?.[place]?.cluster ?? scene.cluster
    return {
      id,
      name,
      target: place ? `${name}@${place}` : name,
      folder: id.replace('@', '-'),
      cluster,
      lasts,
      labels,
    }
  })
  const byId = (id) => all.find((it) => it.id === id)
  const filesAt = (image, some = all) =>
    Object.fromEntries(some.map(({ folder }) => [`${folder}/kustomization.yaml`, overlayOf(image)]))
  const workloads = all.map(({ folder, lasts }) => [
    `${folder}/web.yaml`,
    deployment(folder, 'lab/ready', { env: { SECONDS: `${lasts}` } }),
  ])
  const config = await configRepository(scene, { ...Object.fromEntries(workloads), ...filesAt(OLD) })
  const { url } = config
  for (const { name, folder, cluster, labels } of all) {
    await cluster.apply(namespace(scene.name))
    const source = { repoURL: url, path: folder, targetRevision: 'main' }
    const object =
      engine === 'flux'
        ? kustomization(name, scene.name, { path: `./${folder}` })
        : application(name, url, scene.name, { source, ...(engine === 'auto' && AUTO) })
    if (engine === 'flux') await cluster.apply(gitRepository('repo', scene.name, url))
    await cluster.apply({
      ...object,
      metadata: { ...object.metadata, labels: { fleet: scene.name, ...labels } },
    })
  }
  const selection = {
    selector: `fleet=${scene.name}`,
    'source-token': TOKEN,
    ...(engine === 'flux' && { kind: 'kustomization', namespace: scene.name }),
    ...(places && { kubeconfig: kubeconfigOf(places), context: '*' }),
  }
  const newRun = () => config.github.env('push', 'a'.repeat(40))
  const start = (inputs, env = newRun()) => scene.start({ ...selection, ...inputs }, { env })
  expectResult(await start({}).result, 'succeeded')

  const imageOf = async ({ cluster, folder }) =>
    (await cluster.get(scene.ref('deployment', folder))).spec.template.spec.containers[0].image
  return {
    all,
    config,
    newRun,
    start,
    run: (...args) => start(...args).result,
    /** As `targets` spells it. */
    target: (id) => byId(id).target,
    commit: (image, ids = undefined) => config.commit(filesAt(image, ids?.map(byId))),
    images: async () =>
      Object.fromEntries(await Promise.all(all.map(async (it) => [it.id, await imageOf(it)]))),
    each: (value) => Object.fromEntries(all.map(({ id }) => [id, value])),
    /** The folders that each commit since this one changed, oldest first. */
    async commitsSince(since) {
      const log = await scene.repo.git('log', '--reverse', '--name-only', '--format=%n#', `${since}..main`)
      return log
        .split('#')
        .slice(1)
        .map((files) => files.match(/^[\w-]+(?=\/)/gm))
    },
    tree: () => scene.repo.git('rev-parse', 'main^{tree}'),
    /** Those of other clusters, which the scene does not know of. */
    async sweep() {
      for (const { name, folder, cluster } of all) {
        await cluster.delete(scene.ref(engine === 'flux' ? 'ks' : 'app', name), { propagation: 'Background' })
        await cluster.delete(scene.ref('deployment', folder), { propagation: 'Background' })
      }
    },
  }
}

export const HERE = (scene) => ({ ...lab, cluster: scene.cluster })

/** Each target's wave and result, by the end of its name. */
export function outcomesOf({ report }) {
  return Object.fromEntries(
    report.targets.map(({ name, place, wave, result }) => [
      [name.replace(/^\w+-/, ''), place].filter(Boolean).join('@'),
      [wave, result].filter(Boolean).join(' '),
    ]),
  )
}
