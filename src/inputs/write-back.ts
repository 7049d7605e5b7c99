import { Refusal } from '../base/errors.js'
import type { ImageSource, Inputs } from '../model/inputs.js'
import { choice } from './parsers.js'
import { parseTarget } from './targets.js'

export function parseWriteBack(text: string): Inputs['writeBack'] {
  const mode = choice(['off', 'commit', 'pull-request'], { false: 'off' })(text)
  return mode === 'off' ? undefined : mode
}

/** A context's name may hold an @ too, and a target's cannot. */
export function parseImageSource(text: string): ImageSource {
  const [target = '', ...context] = text.split('@')
  if (text.endsWith('@')) throw new Refusal(`takes target or target@context, not "${text}".`)
  return { target: parseTarget(target), context: context.join('@') || undefined }
}

export function checkWriteBack(inputs: Inputs): void {
  const { operation, writeBack, images, imagesFrom, writeTo, commitMessage } = inputs
  const refuse = (given: Record<string, unknown>, why: string): void => {
    const name = Object.keys(given).find((key) => given[key])
    if (name) throw new Refusal(`"${name}" ${why}`)
  }
  const aboutImages = { 'images-from': imagesFrom, 'write-to': writeTo.length }
  if (!writeBack) return refuse({ ...aboutImages, 'commit-message': commitMessage }, 'needs "write-back".')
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
    const others = {
      'rollback-to': !('previous' in inputs.rollbackTo) || inputs.rollbackTo.skipsFailed,
      'rollback-on-failure': inputs.rollbackOnFailure,
    }
    return refuse(
      { images: images.length, ...aboutImages, ...others },
      'cannot go with a rollback by "write-back", which undoes its last commit.',
    )
  }
  refuse(
    { 'write-back': images.length === 0 && !imagesFrom },
    'needs "images" or "images-from". Check the expression that fills it.',
  )
  refuse({ 'images-from': images.length > 0 && imagesFrom }, 'takes the place of "images". Set one of them.')
}
