import type { Secrets } from '../base/secrets.js'
import type { KubeObject } from '../model/objects.js'
import type { Capabilities, Source } from '../model/source.js'
import type { RenderTools } from './tools.js'

/** A source to its objects, by the programs that the controller itself uses. Nothing is read from a cluster. */
export class Renderer {
  constructor(
    readonly tools: RenderTools,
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
    const objects = await this.#objectsOf(source, capabilities)
    this.secrets.learnFrom(objects)
    return objects
  }

  async #objectsOf(
    source: Source,
    capabilities: () => Promise<Capabilities | undefined>,
  ): Promise<KubeObject[]> {
    const { tools } = this
    if (source.kind === 'Application')
      return (await import('./argo/application.js')).renderApplication(tools, source, capabilities)
    if (source.kind === 'Kustomization')
      return (await import('./flux/kustomization.js')).renderKustomization(tools, source)
    return (await import('./flux/helm-release.js')).renderHelmRelease(tools, source, await capabilities())
  }
}
