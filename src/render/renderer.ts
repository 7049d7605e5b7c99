import type { Secrets } from '../base/secrets.js'
import type { KubeObject } from '../model/objects.js'
import type { Capabilities, Source } from '../model/source.js'
import { renderApplication } from './argo/application.js'
import { renderHelmRelease } from './flux/helm-release.js'
import { renderKustomization } from './flux/kustomization.js'
import type { Workshop } from './workshop.js'

/** A source to its objects, by the programs that the controller itself uses. Nothing is read from a cluster. */
export class Renderer {
  constructor(
    readonly workshop: Workshop,
    private readonly secrets: Secrets,
  ) {}

  /**
   * Throws BrokenSource where the controller would fail too, and Unrenderable where only this run does.
   * Objects have a namespace only if the source gives them one.
   */
  async render(
    source: Source,
    capabilities: () => Promise<Capabilities | undefined> = () => Promise.resolve(undefined),
  ): Promise<KubeObject[]> {
    const objects =
      source.kind === 'Application'
        ? await renderApplication(this.workshop, source, capabilities)
        : source.kind === 'Kustomization'
          ? await renderKustomization(this.workshop, source)
          : await renderHelmRelease(this.workshop, source, await capabilities())
    this.secrets.learnFrom(objects)
    return objects
  }
}
