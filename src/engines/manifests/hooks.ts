import { tolerate } from '../../http/api-error.js'
import { describe } from '../../model/objects.js'
import type { Leftover, Task } from '../task.js'

export async function endHook(task: Task, { ref, uid }: Leftover & { type: 'hook' }): Promise<void> {
  await task.cluster.delete(ref, { uid, propagation: 'Background' }).catch(tolerate(409))
  task.log(`deleted the running hook ${describe(ref)}`)
}
