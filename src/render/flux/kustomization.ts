import { join } from 'node:path'
import type { KubeObject } from '../../model/objects.js'
import { KUSTOMIZATION_FILES, type KustomizationSource } from '../../model/source.js'
import { confine } from '../kustomization-paths.js'
import { objectsIn } from '../output.js'
import type { RenderTools } from '../tools.js'

type Secret = KubeObject & Record<string, unknown>

/** What `flux build` prints for a value that SOPS has encrypted: as it is, in base64, and inside a Docker login. */
const MASK = /\*\*SOPS\*\*|KipTT1BTKio=|kubernetes\.io\/dockerconfigjson/
const MASKED_FIELDS = ['data', 'stringData', 'sops']
/** Copies of these fields pass the mask, and their ciphertext shows which keys change. */
const KEEP_CIPHERTEXT = {
  target: { version: 'v1', kind: 'Secret' },
  patch: JSON.stringify(
    MASKED_FIELDS.map((field) => ({ op: 'copy', from: `/${field}`, path: `/unmasked-${field}` })),
  ),
}

export async function renderKustomization(
  tools: RenderTools,
  source: KustomizationSource,
): Promise<KubeObject[]> {
  const { apiVersion, kind, metadata, spec } = source.object
  const { name, namespace = 'default' } = metadata
  const tree = await tools.artifact(source.artifact)
  const folder = tree.folder(source.path)
  const label = tree.nameOf(folder)
  confine(tree, folder, { components: spec?.components }, false, source.proposal)

  const build = (patches: object[]): Promise<string> => {
    const object = { apiVersion, kind, metadata: { name, namespace }, spec: { ...spec, patches } }
    const file = tools.scratch.file('kustomization.json', JSON.stringify(object))
    const written = KUSTOMIZATION_FILES.map((it) => join(folder, it))
    return tree.borrow(written, (copy) => {
      const flags = [
        `--namespace=${namespace}`,
        `--path=${copy.folder(label)}`,
        `--kustomization-file=${file}`,
      ]
      return tools
        .programs()
        .run('flux', ['build', 'kustomization', '--dry-run', ...flags, '--', name], `build ${label}`)
    })
  }
  const own = spec?.patches ?? []
  const first = await build(own)
  const text = MASK.test(first) ? await build([...own, KEEP_CIPHERTEXT]) : first
  return objectsIn(text, `${label} (flux output)`).map((object) => unmasked(object as Secret))
}

function unmasked(object: Secret): KubeObject {
  for (const field of MASKED_FIELDS) {
    if (object[`unmasked-${field}`]) object[field] = object[`unmasked-${field}`]
    delete object[`unmasked-${field}`]
  }
  return object
}
