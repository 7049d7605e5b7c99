import type { ArgoSource } from '../../model/source.js'
import type { Tree } from '../tree.js'

/** One source of an Application, with its files at hand. */
export interface OpenPart {
  /** With what `.argocd-source.yaml` overrides. */
  options: ArgoSource
  tree: Tree
  folder: string
  /** Its name in a message. */
  label: string
  /** Fills in Argo CD's build environment. */
  fill: (text: string) => string
}
