import { uniqBy } from 'es-toolkit/array'
import type { Right } from '../clients/argocd/answers.js'
import type { Applications } from '../clients/argocd/applications.js'
import type { Cluster } from '../clients/kube/cluster.js'
import { mayBeUnderCanary } from '../health/canary/canary.js'
import { clusterReader } from '../health/cluster-reader.js'
import { runsPods, usesReplicaSets } from '../health/diagnosis/troubles.js'
import { mayHaveHealth } from '../health/rules/assess.js'
import { ANALYSIS_RUN, APPLICATION_SET, CANARY, deploysOthers, isKind, ROLLOUT } from '../model/kinds.js'
import { describe, refOf, type Kind, type KubeObject, type Ref } from '../model/objects.js'
import { matchesAny } from '../model/patterns.js'
import type { Task } from './task.js'
import {
  CANARIES,
  CAUSES,
  CHILDREN,
  DIFFING,
  HEALTH,
  LOGS,
  REFRESHING,
  RETRYING,
  STEERING,
  SUPPLIERS,
  WATCHING,
  type Use,
  type Uses,
} from './uses.js'

/** With no namespace, the whole cluster. With no name, every object of the kind. */
export type RightScope = Kind & { namespace: string; name?: string; subresource?: string }

export type Program = 'git' | 'kustomize' | 'helm' | 'flux'

/** Collects what the targets of a step need, for `doctor` to check. */
export interface Needs {
  readonly programs: Set<Program>
  /** The URLs of the targets' Git repositories. */
  readonly repositories: Set<string>
  /** These uses need these verbs. A kind that the cluster does not serve needs none. */
  inCluster(cluster: Cluster, uses: Use[], verbs: string[], scope: RightScope): Promise<void>
  /** This use needs this line in Argo CD's own policy. */
  onServer(server: Applications, use: Use, right: Right): void
  note(what: string, is: 'ok' | 'limited' | 'failed', detail: string): void
}

/** The needs that all engines share, in one cluster. */
export class ClusterNeeds {
  constructor(
    private readonly needs: Needs,
    private readonly task: Pick<Task, 'cluster' | 'goal' | 'settings'>,
  ) {}

  to(uses: Use[], verbs: string[], scope: RightScope): Promise<void> {
    return this.needs.inCluster(this.task.cluster, uses, verbs, scope)
  }

  async toFollow(uses: Use[], scope: RightScope): Promise<void> {
    await this.to(uses, ['get', 'list'], scope)
    await this.to([WATCHING], ['watch'], scope)
  }

  /** The rights on a controller's own object. */
  async toReach(
    ref: Ref,
    as: 'target' | 'child' | 'supplier',
    { read, write, delete: remove }: Uses,
  ): Promise<void> {
    if (as === 'supplier') return this.toFollow([SUPPLIERS], ref)
    if (as === 'target') await this.task.cluster.resource(ref)
    await this.toFollow(as === 'child' ? [CHILDREN] : [read, write], ref)
    await this.to([as === 'child' ? REFRESHING : write], ['patch'], ref)
    // Deleting a set's Applications is asked of each of them.
    if (as === 'target' && !isKind(ref, APPLICATION_SET))
      await this.to([remove], ['get', 'patch', 'delete'], ref)
  }

  /** `use` is what reading their health is good for. */
  async toJudge(refs: readonly Ref[], use: Use): Promise<void> {
    const counted = refs.filter((ref) => !matchesAny(this.task.goal.ignoreResources, ref))
    for (const scope of scopesOf(counted).filter((it) => mayHaveHealth(it) && !deploysOthers(it))) {
      await this.toFollow([use], scope)
      await this.toDiagnose(scope)
      await this.toSeeCanaries(scope)
    }
  }

  /** What judging and steering a canary takes, beyond following the object itself. */
  async toSeeCanaries(scope: RightScope): Promise<void> {
    const { namespace } = scope
    for (const kind of mayBeUnderCanary(scope) ? [CANARY, ROLLOUT] : []) {
      // Where it may look and finds none, there is nothing to follow.
      const found = await clusterReader(this.task.cluster).search({ ...kind, namespace })
      if (found?.length !== 0) await this.toFollow([CANARIES], { ...kind, namespace })
    }
    if (isKind(scope, CANARY)) await this.to([HEALTH], ['get'], { group: '', kind: 'ConfigMap', namespace })
    if (!isKind(scope, ROLLOUT)) return
    await this.to([HEALTH], ['get'], { group: 'apps', kind: 'ReplicaSet', namespace })
    await this.toFollow([CAUSES], { ...ANALYSIS_RUN, namespace })
    await this.to([STEERING], ['patch'], scope)
    const uses = this.task.goal.retriesAborted ? [STEERING, RETRYING] : [STEERING]
    await this.to(uses, ['patch'], { ...scope, subresource: 'status' })
  }

  async toDiagnose(workload: RightScope): Promise<void> {
    if (!runsPods(workload)) return
    const { namespace } = workload
    const pods = { group: '', kind: 'Pod', namespace }
    const replicaSets = usesReplicaSets(workload) ? [{ group: 'apps', kind: 'ReplicaSet', namespace }] : []
    for (const scope of [pods, { group: '', kind: 'Event', namespace }, ...replicaSets]) {
      await this.to([CAUSES], ['list'], scope)
      await this.to([WATCHING], ['watch'], scope)
    }
    if (this.task.settings.logs) await this.to([LOGS], ['get'], { ...pods, subresource: 'log' })
  }

  /** Reading Secrets is never suggested. */
  async toDiff(refs: readonly Ref[]): Promise<void> {
    for (const scope of scopesOf(refs)) if (scope.kind !== 'Secret') await this.to([DIFFING], ['get'], scope)
  }
}

/** One for each kind and namespace. */
export function scopesOf(refs: readonly Ref[]): RightScope[] {
  return uniqBy(
    refs.map(({ group, kind, namespace }) => ({ group, kind, namespace })),
    (it) => JSON.stringify(it),
  )
}

export function noteUnseen(needs: Needs, object: KubeObject, why: string): void {
  needs.note(describe(refOf(object)), 'limited', `${why}, so the rights on its resources cannot be checked`)
}
