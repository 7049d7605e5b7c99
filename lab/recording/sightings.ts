import type { KubeObject } from '../../src/model/objects.js'
import type { Change, Entry, Sighting } from './format.js'
import type { GitExchange } from './recorder.js'
import type { Refs } from './git-history.js'
import type { Tree } from './tree-history.js'

/** An entry, and where it belongs among the cluster's resourceVersions. */
export type Placed = Entry & { position: number }

/** A failure that the host chose, and that does not follow from the refs. */
const REFUSED =
  /could not read (Username|Password)|Authentication failed|unable to access|remote helper|not a git command|hook declined/

/** What was seen outside Kubernetes has only a time, by which it goes among the entries. */
export function insert(placed: Placed[], entries: Entry[], notBefore = -Infinity): number {
  const at = entries[0]?.at ?? 0
  const last = placed.findLastIndex((it) => it.at <= at || it.position <= notBefore)
  const previous = placed[last]
  // A write and the version that it made stay together.
  const index = last + (previous && 'changes' in previous ? 2 : 1)
  const { position = -Infinity, at: earliest = at } = placed[index - 1] ?? {}
  placed.splice(index, 0, ...entries.map((it) => ({ ...it, at: Math.max(at, earliest), position })))
  return position
}

/** A tree comes after the versions that it names. */
export function insertTrees(placed: Placed[], trees: Sighting<Tree>[]): void {
  const positions = new Map<string, number>()
  for (const tree of trees) {
    const named = tree.object.nodes.map(({ resourceVersion = 0 }) => Number(resourceVersion))
    const notBefore = Math.max(positions.get(tree.of) ?? 0, ...named)
    insert(placed, [tree], notBefore)
    positions.set(tree.of, notBefore)
  }
}

/** A step's push is a write, and the refs that it left are the version that it made. */
export function insertGit(placed: Placed[], states: Sighting<Refs>[], calls: GitExchange[][]): void {
  const made = new Map<Sighting<Refs>, Entry>()
  for (const [step, own] of calls.entries())
    for (const { at, verb, repository, update, outcome } of own) {
      const state = update && states.find(({ object }) => object.refs[update.ref] === update.commit)
      const failure = outcome.code !== 0 && { status: 500, reply: outcome }
      const exchanged = { at, step, request: `${verb} ${repository}`, body: update, ...failure }
      if (state && !made.has(state))
        made.set(state, { ...exchanged, at: state.at, is: 'write', changes: true })
      else if (failure && REFUSED.test(outcome.stdout + outcome.stderr))
        insert(placed, [{ ...exchanged, is: update ? 'write' : 'answer' }])
    }
  for (const state of states) insert(placed, [made.get(state) ?? [], state].flat())
}

/** A recording has no resourceVersions, so a tree's node names its version by that one's number in the timeline. */
export function renumberTrees(timeline: Placed[]): void {
  const changes = [...timeline.entries()].filter((it): it is [number, Placed & Change] => 'of' in it[1])
  for (const [, change] of changes) {
    if (change.object.kind !== 'ResourceTree') continue
    const nodes = (change.object as KubeObject & Tree).nodes.map(({ resourceVersion, ...node }) => {
      const own = changes.filter(([, { object }]) => node.uid && object.metadata.uid === node.uid)
      const [entry] = own.findLast(([, it]) => it.position <= Number(resourceVersion)) ?? []
      return { ...node, entry }
    })
    change.object = Object.assign({}, change.object, { nodes })
  }
}
