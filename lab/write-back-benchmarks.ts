import { application, deployment } from './fixtures.js'
import { GitHost } from './git-host.js'
import type { LabInfo } from './lab.js'
import { show, timeAction } from './measure.js'
import type { Files } from './repository.js'
import type { Inputs } from './runner.js'
import { Scene } from './scene.js'

const SIZES = [50, 200]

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
    const names = Array.from({ length: size }, (_, index) => `n${index}`)
    const workloads = { 'app/all.yaml': names.map((name) => deployment(name, 'lab/ready:v1')) }
    const one = await sceneWith(lab, workloads, { n0: { path: 'app' } })
    yield `Write-back to ${size} workloads in one file: ${await one({ targets: 'n0' })}`

    const many = await sceneWith(
      lab,
      { ...CHART, ...Object.fromEntries(names.map((name) => [`envs/${name}.yaml`, { name }])) },
      Object.fromEntries(
        names.map((name) => [name, { path: 'chart', helm: { valueFiles: [`../envs/${name}.yaml`] } }]),
      ),
    )
    yield `Write-back to one of ${size} Applications: ${await many({ targets: 'n0' })}`
    yield `Write-back to a file that ${size} Applications read: ${await many({ targets: 'n0', 'write-to': 'chart/values.yaml:image.tag' })}`
    yield `Write-back to all of ${size} Applications: ${await many({ selector: 'fleet=all' })}`
  }
}
