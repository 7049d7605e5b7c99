import { join } from 'node:path'
import { argocd, names, nextImage } from './benchmark-fleet.js'
import { application, deployment } from './fixtures.js'
import { GitHost } from './git-host.js'
import type { LabInfo } from './lab.js'
import { compare, show, timeAction, timeCommands, type Action, type Sample } from './measure.js'
import type { Files } from './repository.js'
import type { Inputs } from './runner.js'
import { Scene } from './scene.js'

const SIZES = [50, 200]
const TOKEN = 'token-for-the-benchmark'

const CHART = {
  'chart/Chart.yaml': { apiVersion: 'v2', name: 'web', version: '1.0.0' },
  'chart/values.yaml': { image: { repository: 'lab/ready', tag: 'v1' } },
  'chart/templates/web.yaml': deployment('web', '{{ .Values.image.repository }}:{{ .Values.image.tag }}'),
}

/** Gives the time of a dry run, which is all of a deploy by commit up to its push. */
async function sceneWith(
  lab: LabInfo,
  files: Files,
  sources: Record<string, object>,
): Promise<(inputs: Inputs) => Promise<string>> {
  const scene = await new Scene(lab).open()
  await scene.repo.commit(files)
  const { url } = await new GitHost(lab.files.folder, () => 'write').start()
  const repoURL = `${url}/${scene.repo.fullName}.git`
  for (const [name, source] of Object.entries(sources)) {
    // No controller watches this namespace, so none competes for the processors.
    const app = application(name, repoURL, scene.name, {
      source: { repoURL, targetRevision: 'main', ...source },
    })
    await scene.apply({ ...app, metadata: { name, namespace: scene.name, labels: { fleet: 'all' } } })
  }
  const common = { namespace: scene.name, images: 'lab/ready:v2', 'write-back': 'commit', 'dry-run': true }
  return async (inputs) => show(await timeAction(scene, { ...common, ...inputs }))
}

export async function* writeBack(lab: LabInfo): AsyncGenerator<string> {
  for (const size of SIZES) {
    const all = names(size)
    const workloads = { 'app/all.yaml': all.map((name) => deployment(name, 'lab/ready:v1')) }
    const one = await sceneWith(lab, workloads, { n0: { path: 'app' } })
    yield `Write-back to ${size} workloads in one file: ${await one({ targets: 'n0' })}`

    const many = await sceneWith(
      lab,
      { ...CHART, ...Object.fromEntries(all.map((name) => [`envs/${name}.yaml`, { name }])) },
      Object.fromEntries(
        all.map((name) => [name, { path: 'chart', helm: { valueFiles: [`../envs/${name}.yaml`] } }]),
      ),
    )
    yield `Write-back to one of ${size} Applications: ${await many({ targets: 'n0' })}`
    yield `Write-back to a file that ${size} Applications read: ${await many({ targets: 'n0', 'write-to': 'chart/values.yaml:image.tag' })}`
    yield `Write-back to all of ${size} Applications: ${await many({ selector: 'fleet=all' })}`
  }
}

/** What a team writes for itself. Its arguments: the repository, the image, and a folder to clone into. */
const SCRIPT = `
git clone --quiet --depth 1 "$1" "$3" && cd "$3/app" && kustomize edit set image "$2" &&
git -c user.name=ci -c user.email=ci@example.com commit --quiet -am "Deploy $2" && git push --quiet`

export async function* deployByCommit(lab: LabInfo, rival?: string): AsyncGenerator<string> {
  const scene = await new Scene(lab).open()
  await scene.repo.commit({
    'base/kustomization.yaml': { resources: ['web.yaml'] },
    'base/web.yaml': deployment('web', 'lab/ready:v0'),
    'app/kustomization.yaml': { resources: ['../base'], images: [{ name: 'lab/ready', newTag: 'v0' }] },
  })
  const { url } = await new GitHost(lab.files.folder, () => 'write').start()
  const repoURL = `${url}/${scene.repo.fullName}.git`
  await scene.createApp({ source: { repoURL, path: 'app', targetRevision: 'main' } })
  const inputs = { targets: scene.name, 'write-back': 'commit', 'source-host': url, 'source-token': TOKEN }
  const action: Action = (root) => timeAction(scene, { ...inputs, images: nextImage() }, root)
  const peer = (): Promise<Sample> => {
    const image = nextImage()
    const edit = [
      'sh',
      '-c',
      SCRIPT,
      'deploy',
      repoURL.replace('//', `//ci:${TOKEN}@`),
      image,
      join(scene.workspace, image),
    ]
    return timeCommands(lab, edit, ...argocd(lab, scene.name))
  }
  yield await compare('Deploy by commit', 21, action, peer, rival)
}
