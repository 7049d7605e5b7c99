import { count } from '../base/text.js'
import { runsToCompletion } from '../health/rules/assess.js'
import { describe, type KubeObject, type Ref } from '../model/objects.js'
import { describePath } from '../model/paths.js'
import { alterationsOf, entriesOf, type Alteration, type Deployer } from './alterations.js'
import { proved, refuted, type Check, type Gate } from './check.js'

export interface Sample {
  ref: Ref
  /** The earliest version that was read after the write. */
  first?: KubeObject
  live?: KubeObject
}

export interface IntactSeen {
  deployer: Deployer
  samples: readonly Sample[]
}

/** All that was deployed still exists, as the same object and with the values that were set. */
export const intact: Gate<IntactSeen> = ({ deployer, samples }) => {
  const spoilt = samples.flatMap((sample): Check | [] => {
    const about = describe(sample.ref)
    const fate = whyNotIntact(sample, deployer)
    const why = `${fate}, so what is live is not what was deployed. If that is expected, add it to "ignore-resources".`
    return fate ? refuted(`${about} is as it was deployed`, why, { about }) : []
  })
  return spoilt.length > 0 || samples.length === 0 ? spoilt : [proved('what was deployed is unaltered')]
}

function whyNotIntact({ ref, live, first = live }: Sample, deployer: Deployer): string | undefined {
  if (!live || !first || live.metadata.deletionTimestamp)
    return runsToCompletion(ref) ? undefined : 'it has been deleted'
  const isNew = live.metadata.uid !== first.metadata.uid
  if (isNew && !(deployer.isController && entriesOf(live, deployer).length > 0))
    return `it has been deleted, and made anew by ${live.metadata.managedFields?.[0]?.manager ?? 'someone else'}`

  const alterations = alterationsOf(isNew ? live : first, live, deployer)
  const telling = alterations.find(isImage) ?? alterations.find(({ by }) => by) ?? alterations[0]
  if (!telling) return undefined
  const more = alterations.length > 1 ? ` (and ${count(alterations.length - 1, 'other field')})` : ''
  const who = telling.by ?? latestWriter(first, live) ?? 'someone else'
  return `${who} ${telling.is === undefined ? 'removed' : 'changed'} ${describePath(telling.path)}${valuesOf(telling)}${more}`
}

const isImage = ({ path }: Alteration): boolean => path.at(-1) === 'image' && path[0] === 'spec'

/** Other text may be a secret that nothing has marked as one. */
function valuesOf(alteration: Alteration): string {
  const { was, is } = alteration
  if (typeof is !== 'number' && !(typeof is === 'string' && isImage(alteration))) return ''
  return `${was === undefined ? '' : ` from ${JSON.stringify(was)}`} to ${JSON.stringify(is)}`
}

/** A write that only removes leaves no entry, so this names a manager only if it is the one that has written since. */
function latestWriter(first: KubeObject, live: KubeObject): string | undefined {
  const known = new Set(first.metadata.managedFields?.map(({ manager, time }) => `${manager} ${time}`))
  const writers = (live.metadata.managedFields ?? []).filter(
    ({ manager, time, subresource }) => !subresource && !known.has(`${manager} ${time}`),
  )
  return writers.length === 1 ? writers[0]?.manager : undefined
}
