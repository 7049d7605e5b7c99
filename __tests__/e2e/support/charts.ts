import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { deployment } from '../../../lab/fixtures.js'
import { lab } from './scenario.js'

export const tool = (name, args, cwd = undefined) =>
  promisify(execFile)(join(lab.bin, name), args, {
    cwd,
    env: { HOME: lab.folder, KUBECONFIG: lab.kubeconfig },
  })

export function chartFiles(folder, version, image, templates = {}) {
  return {
    [`${folder}/Chart.yaml`]: { apiVersion: 'v2', name: 'web', version },
    [`${folder}/values.yaml`]: { image },
    [`${folder}/templates/web.yaml`]: deployment('web', '{{ .Values.image }}'),
    ...Object.fromEntries(
      Object.entries(templates).map(([name, content]) => [`${folder}/templates/${name}`, content]),
    ),
  }
}

/** Adds a version to the scene's Helm repository, and gives that repository's URL. */
export async function publishChart(scene, version, image, templates = {}) {
  const folder = join(lab.files.folder, 'charts', scene.name)
  scene.write(chartFiles(version, version, image, templates))
  await tool('helm', ['package', version, '--destination', folder], scene.workspace)
  await tool('helm', ['repo', 'index', folder])
  return `${lab.files.url}/charts/${scene.name}`
}
