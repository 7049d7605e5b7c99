import { describe, refOf, type KubeObject } from '../../model/objects.js'
import { deleteGuarded } from '../../deletion/door.js'
import { Guard } from '../../deletion/guard.js'
import type { Leftover, Task } from '../../target/task.js'
import { releasePolicy } from './deletion-policy.js'

/** Deletes hooks that have run, and warns of those that must stay. */
export async function deleteHooks(task: Task, hooks: readonly KubeObject[]): Promise<void> {
  const guard = new Guard(task, releasePolicy(task, 'tidy'))
  const deleting = hooks.map(async (hook) => {
    const kept = await deleteGuarded(guard, hook)
    if (kept) task.warn(`The hook ${describe(refOf(hook))} stays despite its delete policy: ${kept.why}.`)
  })
  await Promise.all(deleting)
}

export async function endHook(task: Task, { ref, uid, owner }: Leftover & { type: 'hook' }): Promise<void> {
  const hook = await task.cluster.get(ref)
  if (hook?.metadata.uid !== uid) return
  const policy = releasePolicy({ ...task, target: owner }, 'tidy')
  const kept = await deleteGuarded(new Guard(task, policy), hook)
  if (kept) task.warn(`The running hook ${describe(ref)} stays: ${kept.why}.`)
  else task.log(`deleted the running hook ${describe(ref)}`)
}
