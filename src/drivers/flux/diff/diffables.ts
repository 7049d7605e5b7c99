import { Refusal } from '../../../base/errors.js'
import { HELM_RELEASE, KUSTOMIZATION } from '../../../model/kinds.js'
import { fluxApplierOf } from '../../../model/marks/flux.js'
import type { Kind, KubeObject } from '../../../model/objects.js'
import { isVersion } from '../../../model/proposal.js'
import { isFullCommit } from '../../../model/revisions.js'
import { Unrenderable } from '../../../render/errors.js'
import type { Diffable, Reach } from '../../../target/diffable.js'
import { refuseForeignCommit } from '../../../verdict/revision.js'
import { filesOf, sourceObjectOf, type Lookup } from '../source.js'
import { addressOf, fluxChange } from './renders.js'

function fluxDiffable(kind: Kind): Diffable {
  return {
    kind,
    read: (reach, ref) => reach.cluster.get(ref),
    list: (reach, scope) => reach.cluster.list(scope),
    applierOf: (object: KubeObject) => fluxApplierOf(object, kind),
    change: fluxChange,

    async movesFor({ request, origin, cluster }, live) {
      const [asked] = request.revision
      if (!asked) return []
      if (asked.source) throw new Refusal('it has one source, so "revision" takes no source=.')
      const files = await filesOf(live, (ref) => cluster.get(ref))
      const fits = { git: true, oci: !isFullCommit(asked.revision), repository: isVersion(asked.revision) }
      if (!fits[files.from]) return []
      if (files.from === 'git') refuseForeignCommit(origin, asked.revision, files.url)
      const { url, revision } = addressOf(files)
      return [{ url, from: [revision], to: asked.revision }]
    },

    repositoriesOf,
  }
}

/** A release's chart may come from anywhere, but it is configured from where its manifest is. */
async function repositoriesOf(reach: Reach, live: KubeObject): Promise<string[]> {
  const read: Lookup = (ref) => reach.cluster.get(ref)
  const found = await sourceObjectOf(live, read).catch((error: unknown) => {
    if (!(error instanceof Unrenderable)) throw error
  })
  const applier = live.kind === HELM_RELEASE.kind ? fluxApplierOf(live, KUSTOMIZATION) : undefined
  const above = applier && (await read(applier))
  return [found?.source.spec?.url ?? [], above ? await repositoriesOf(reach, above) : []].flat()
}

export const FLUX_DIFFABLES = [KUSTOMIZATION, HELM_RELEASE].map(fluxDiffable)
