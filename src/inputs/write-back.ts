import { named, Refusal } from '../base/errors.js'
import { parseImage } from '../model/images.js'
import type { ImageOverride, Inputs } from '../model/inputs.js'
import { goalOfRevert } from '../model/reverts.js'
import { choice } from './parsers.js'

export function parseWriteBack(text: string): Inputs['writeBack'] {
  const mode = choice(['off', 'commit', 'pull-request'], { false: 'off' })(text)
  return mode === 'off' ? undefined : mode
}

export function parseAutoMerge(text: string): Inputs['autoMerge'] {
  const method = choice(['off', 'squash', 'merge', 'rebase'], { false: 'off' })(text)
  return method === 'off' ? undefined : method
}

/** A bare name stands for itself as the image. Only `images-from` can give it a version. */
export function parseImageOrName(text: string): ImageOverride {
  return /^\w[\w.-]*((:\d+)?(\/[\w.-]+)+)?$/.test(text) ? { name: text, image: text } : parseImage(text)
}

export function checkWriteBack(inputs: Inputs): void {
  const { operation, writeBack, images, imagesFrom, writeTo, commitMessage, signCommits, autoMerge } = inputs
  const refuse = (given: Record<string, unknown>, why: string): void => {
    const name = Object.keys(given).find((key) => given[key])
    if (name) throw new Refusal(`"${name}" ${why}`)
  }
  for (const { name, image } of images) {
    if (!imagesFrom) named('images', () => parseImage(image))
    else
      refuse(
        { images: name !== image },
        `takes bare names when it goes with "images-from", which has the versions, not "${image}".`,
      )
  }
  if (!imagesFrom) refuse({ 'healthy-for': inputs.healthyFor }, 'needs "images-from".')
  const aboutImages = { 'images-from': imagesFrom, 'write-to': writeTo.length }
  const aboutCommit = { 'commit-message': commitMessage, 'sign-commits': signCommits }
  if (writeBack !== 'pull-request') refuse({ 'auto-merge': autoMerge }, 'needs "write-back: pull-request".')
  if (!writeBack) return refuse({ ...aboutImages, ...aboutCommit }, 'needs "write-back".')
  refuse(
    { 'auto-merge: rebase': autoMerge === 'rebase' && signCommits },
    'cannot go with "sign-commits", since GitHub does not sign what it rebases. Use "squash" or "merge".',
  )
  if (operation === 'doctor') return

  refuse(
    { 'write-back': !['sync', 'rollback'].includes(operation) },
    `is for "sync" and "rollback", not "${operation}".`,
  )
  refuse({ revision: inputs.revision.length }, 'cannot go with "write-back", which proves its own commit.')
  refuse(
    { parameters: inputs.parameters.size, unset: inputs.unset.length },
    'cannot go with "write-back", which writes only images.',
  )
  refuse(
    { 'with-source: false': !inputs.withSource },
    'would keep Flux from seeing the commit of "write-back".',
  )
  if (operation === 'rollback') {
    named('rollback-to', () => goalOfRevert(inputs.rollbackTo))
    return refuse(
      { images: images.length, 'images-from': imagesFrom, 'rollback-on-failure': inputs.rollbackOnFailure },
      'cannot go with a rollback by "write-back", which takes its goal from "rollback-to".',
    )
  }
  refuse(
    { 'write-back': images.length === 0 && !imagesFrom },
    'needs "images" or "images-from". Check the expression that fills it.',
  )
}
