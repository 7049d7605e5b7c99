import { readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { KubeObject } from '../../model/objects.js'
import type { Capabilities, HelmReleaseSource } from '../../model/source.js'
import { BrokenSource, Unrenderable } from '../errors.js'
import { helmTemplate, labelOf, switches, withDependencies } from '../helm.js'
import { DOUBT, objectsIn, type Doubted } from '../output.js'
import { isFile, type Tree } from '../tree.js'
import type { RenderTools } from '../tools.js'
import { renderAsReleased, type Released } from './as-released.js'

/** A release's chart, with the files that take the place of its values.yaml. */
export async function openChart(
  tools: RenderTools,
  source: HelmReleaseSource,
): Promise<{ tree: Tree; path: string; chartValues: string[] }> {
  const { chart } = source
  const tree = await (chart.from === 'repository' ? tools.chart(chart) : tools.artifact(chart))
  // A generated artifact is taken as a chart's archive, which has the chart in its one folder.
  const named = chart.from === 'repository' ? '.' : chart.path || (chart.copies && readdirSync(tree.root)[0])
  const path = tree.nameOf(tree.folder(named ?? '.'))
  const chartValues = source.valuesFiles.flatMap((name) => {
    const file = tree.locate(join('.', name))
    if (!isFile(file) && !source.ignoreMissingValuesFiles)
      throw new BrokenSource(`the values file ${name} does not exist.`)
    return isFile(file) ? file : []
  })
  return { tree, path, chartValues }
}

export async function renderHelmRelease(
  tools: RenderTools,
  source: HelmReleaseSource,
  capabilities: Capabilities | undefined,
): Promise<KubeObject[]> {
  const { chart, valuesFrom, values = {}, commonMetadata } = source
  const { tree, path, chartValues } = await openChart(tools, source)
  const label = chart.from === 'repository' ? labelOf(chart) : path
  const ownValues = [...valuesFrom, JSON.stringify(values)].map((text) =>
    tools.scratch.file('values.yaml', text),
  )
  const helm = (folder: string): Promise<string> =>
    helmTemplate(tools.programs(), folder, label, {
      name: source.releaseName,
      namespace: source.namespace,
      valueFiles: [...chartValues, ...ownValues],
      flags: [
        ...source.parameters.map(flagOf),
        ...switches({
          'skip-tests': true,
          'is-upgrade': source.isUpgrade,
          'include-crds': source.includesCrds,
          'skip-schema-validation': source.skipSchemaValidation,
        }),
      ],
      capabilities,
    })
  const template = (from: Tree): Promise<Released> =>
    withDependencies(tools.programs(), from, path, label, (folder) =>
      renderAsReleased(tools.scratch, folder, source, helm),
    )
  const defaults = tree.locate(join(path, 'values.yaml'))
  const withoutDefaults = (copy: Tree): Promise<Released> => {
    writeFileSync(join(copy.root, tree.nameOf(defaults)), '')
    return template(copy)
  }
  const released = await (chartValues.length > 0 ? tree.borrow([defaults], withoutDefaults) : template(tree))
  let { text } = released

  for (const { patches, images } of source.postRenderers) {
    const folder = tools.scratch.folder()
    // Only these fields of a patch, since its `path` could name any file.
    const inline = patches?.map(({ patch, target }: { patch?: string; target?: object }) => ({
      patch,
      target,
    }))
    writeFileSync(join(folder, 'chart.yaml'), text)
    writeFileSync(
      join(folder, 'kustomization.yaml'),
      JSON.stringify({ resources: ['chart.yaml'], patches: inline, images }),
    )
    text = await tools.programs().run('kustomize', ['build', folder], `apply "postRenderers" to ${label}`)
  }
  const objects = objectsIn(text, `${label} (helm output)`)
  for (const field of ['labels', 'annotations'] as const)
    for (const { metadata } of commonMetadata?.[field] ? objects : [])
      metadata[field] = { ...metadata[field], ...commonMetadata?.[field] }
  return withDoubts(objects, released)
}

function withDoubts(objects: KubeObject[], { text, lookingUp }: Released): KubeObject[] {
  const parts = lookingUp.length > 0 ? text.split(/^---\n(?=# Source: )/m) : []
  for (const template of lookingUp.filter((it) => !it.endsWith('NOTES.txt'))) {
    const doubt = `${template} calls "lookup", which only helm-controller can answer`
    const own = parts
      .filter((it) => it.startsWith(`# Source: ${template}\n`))
      .flatMap((it) => objectsIn(it, template))
    const doubted = objects.filter(({ kind, metadata }) =>
      own.some((it) => it.kind === kind && it.metadata.name === metadata.name),
    )
    if (doubted.length === 0) throw new Unrenderable(`${doubt}.`)
    for (const object of doubted as Doubted[]) object[DOUBT] = doubt
  }
  return objects
}

/** To Flux, quotes around a value mean that it is text. */
function flagOf({ name, value }: { name: string; value: string }): string {
  const quoted = /^(["'])(.*)\1$/s.exec(value)
  return quoted ? `--set-string=${name}=${quoted[2]}` : `--set=${name}=${value}`
}
