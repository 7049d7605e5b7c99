import { conditionOf, kindOf, type KubeObject } from '../../../model/objects.js'
import { explained, failed, NOT_YET_SEEN, progressing, type Health } from '../../health.js'
import { conditionSigns, isReady, vouchesForReplicas } from './conditions.js'
import { countSigns, flagSigns, logSigns, partSigns, stateSigns } from './fields.js'
import { alwaysReports, knownSigns } from './known-kinds.js'
import { fieldsOf, isBehind, STALE, weigh, type Sign } from './sign.js'

/** Undefined if the status says nothing that is known here. */
export function customHealth(object: KubeObject): Health | undefined {
  const [spec, status] = [fieldsOf(object.spec), fieldsOf(object.status)]
  const { generation } = object.metadata
  // A suspended Flux object never reports again, and Flux itself does not count it.
  if (spec.suspend === true && kindOf(object).group.endsWith('.fluxcd.io')) return undefined
  // By its definition, Stalled means that the controller has given up.
  const stalled = conditionOf(object, 'Stalled')
  if (stalled?.status === 'True') {
    const isOld = isBehind(stalled.observedGeneration ?? status.observedGeneration, generation)
    return isOld ? NOT_YET_SEEN : failed(explained(stalled, 'stalled'))
  }
  const health = weigh([
    // This hides no failure, since many controllers advance the generation only when they succeed.
    ...(isBehind(status.observedGeneration, generation) ? [STALE] : []),
    ...(knownSigns(object) ?? conventionalSigns(object)),
  ])
  return health ?? (alwaysReports(object) ? progressing('its controller has not reported yet') : undefined)
}

function conventionalSigns({ kind, metadata: { generation }, ...object }: KubeObject): Sign[] {
  const [spec, status] = [fieldsOf(object.spec), fieldsOf(object.status)]
  const signs = [
    ...conditionSigns(status, generation),
    // A phase often lags behind the conditions that have replaced it.
    ...stateSigns(status, kind).filter(({ tone }) => tone === 'bad' || !isReady(status, generation)),
    ...flagSigns(status),
    ...(vouchesForReplicas(status) ? [] : countSigns(spec, status)),
  ]
  return signs.length > 0 ? signs : [...logSigns(status, kind), ...partSigns(status, kind)]
}
