import type { KubeObject } from '../../model/objects.js'

type Strategies = Record<string, { type?: string; rollingUpdate?: object | null } | undefined>

const FIELDS: Record<string, string> = { Deployment: 'strategy', StatefulSet: 'updateStrategy' }

export interface StrategyChange {
  /** To merge before the apply. */
  patch: object
  /** What a dry run can check until then. */
  rest: KubeObject
  completed: (checked: KubeObject) => KubeObject
}

/** A workload cannot leave RollingUpdate while it has that strategy's defaults, and no apply removes those. */
export function strategyChange(object: KubeObject, live: KubeObject | undefined): StrategyChange | undefined {
  const field = object.apiVersion === 'apps/v1' ? FIELDS[object.kind] : undefined
  if (!field) return undefined
  const [wanted, current] = [object, live].map((it) => (it?.spec as Strategies | undefined)?.[field])
  if (!current?.rollingUpdate || !wanted?.type || wanted.type === 'RollingUpdate' || wanted.rollingUpdate)
    return undefined
  const having = (it: KubeObject, strategy: object): KubeObject => ({
    ...it,
    spec: { ...(it.spec as object), [field]: strategy },
  })
  return {
    patch: { spec: { [field]: { type: wanted.type, rollingUpdate: null } } },
    rest: having(object, current),
    completed: (checked) => having(checked, { type: wanted.type }),
  }
}
