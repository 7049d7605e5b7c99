import { readFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { mapValues } from 'es-toolkit/object'
import { isPlainObject } from 'es-toolkit/predicate'
import { Refusal } from '../../base/errors.js'
import { decode } from '../../base/text.js'
import { fillVariables } from '../../base/variables.js'
import { capabilitiesOf } from '../../clients/kube/capabilities.js'
import { readManifestTexts, type ManifestText, type RenderChart } from '../../render/files.js'
import { helmTemplate, lacksDependency } from '../../render/helm.js'
import { parseDocuments } from '../../render/kubectl-yaml.js'
import { isFile } from '../../render/tree.js'
import { unusedVariableWarnings } from './manifests.js'
import type { ReleaseOptions, ReleaseTask } from './options.js'

/** The texts of the input `manifests`, with its kustomizations built and its charts rendered. */
export async function readSources(task: ReleaseTask): Promise<ManifestText[]> {
  const { manifests, variables, isPreview } = task.options
  const values = readValues(task.options)
  const texts = await readManifestTexts(manifests, task.signal, chartRenderer(task, values))
  if (values.length > 0 && !texts.some(({ isChart }) => isChart))
    throw new Refusal('"values" is for a Helm chart, but "manifests" names no folder with a Chart.yaml.')
  // A preview has variables of its own, and also fills them into other inputs.
  if (!isPreview) unusedVariableWarnings([...texts, ...values], variables).forEach(task.warn)
  return texts
}

function readValues({ values = [] }: ReleaseOptions): ManifestText[] {
  if (typeof values === 'string') return [{ name: '"values"', text: values }]
  return values.map((name) => {
    if (!isFile(name))
      throw new Refusal(`"values" has "${name}", which is no file. Is the repository checked out?`)
    return { name, text: decode(readFileSync(name), name) }
  })
}

function chartRenderer(
  { target, cluster, renderer, options }: ReleaseTask,
  values: readonly ManifestText[],
): RenderChart {
  // Before the chart sees them, since it may encode or cut a value. In parsed strings, so none can change the structure.
  const filled = (value: unknown): unknown => {
    if (typeof value === 'string') return fillVariables(value, options.variables)
    if (Array.isArray(value)) return value.map(filled)
    return isPlainObject(value) ? mapValues(value, filled) : value
  }
  return async (programs, folder) => {
    const valueFiles = values
      .flatMap(({ name, text }) => parseDocuments(text, name))
      .map(({ value }) => renderer.tools.scratch.file('values.yaml', JSON.stringify(filled(value))))
    const { name, namespace } = target
    const release = {
      name,
      namespace,
      valueFiles,
      flags: ['--include-crds'],
      capabilities: await capabilitiesOf(cluster),
    }
    return helmTemplate(programs, resolve(folder), folder, release).catch((error: unknown) => {
      if (!lacksDependency(error)) throw error
      throw new Refusal(
        `the chart ${folder} lacks its dependencies. Run "helm dependency build" on it first.`,
      )
    })
  }
}
