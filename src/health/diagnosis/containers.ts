import type { ContainerSpec, ContainerStatus, Pod, WarningEvent } from '../../model/pods.js'

/** A container of a pod, with all that is known of it. */
export interface Container {
  spec: ContainerSpec
  status: ContainerStatus
  /** A `service` must stay up, a `task` or `setup` must end well, and a task's `helper` is stopped once the task ends. */
  life: 'service' | 'task' | 'setup' | 'helper'
  /** As a sentence names it. */
  label: string
  events: WarningEvent[]
}

export function containersIn({ spec: pod, status }: Pod, events: readonly WarningEvent[]): Container[] {
  const staysUp = (pod?.restartPolicy ?? 'Always') === 'Always'
  const pair = (
    isInit: boolean,
    specs: ContainerSpec[] = [],
    statuses: ContainerStatus[] = [],
  ): Container[] =>
    specs.flatMap((spec): Container | [] => {
      const found = statuses.find(({ name }) => name === spec.name)
      if (!found) return []
      const isSidecar = isInit && spec.restartPolicy === 'Always'
      const lasting = isInit && !isSidecar ? 'setup' : 'service'
      return {
        spec,
        status: found,
        life: staysUp ? lasting : isSidecar ? 'helper' : 'task',
        label: `${isSidecar ? 'sidecar ' : isInit ? 'init ' : ''}container "${spec.name}"`,
        events: events.filter(({ involvedObject }) => involvedObject?.fieldPath?.endsWith(`{${spec.name}}`)),
      }
    })
  return [
    ...pair(true, pod?.initContainers, status?.initContainerStatuses),
    ...pair(false, pod?.containers, status?.containerStatuses),
  ]
}
