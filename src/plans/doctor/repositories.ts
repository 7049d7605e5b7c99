import { abortable } from '../../base/clock.js'
import { messageOf } from '../../base/errors.js'
import type { Reach } from '../../target/task.js'
import type { Finding } from '../../model/checkup.js'
import { repositoryOf } from '../../model/revisions.js'

/** A host that only the cluster can reach may never answer. */
const PATIENCE_MS = 30_000

/** Whether `diff` could read a target's repository. */
export async function examineRepository({ renderer }: Reach, url: string): Promise<Finding> {
  const what = `Repository ${repositoryOf(url)}`
  const patience = AbortSignal.timeout(PATIENCE_MS)
  try {
    await abortable(
      renderer.tools.git.repository(url).store.download(['ls-remote', '--', 'origin', 'HEAD']),
      patience,
    )
    return { what, is: 'ok', detail: 'may be read' }
  } catch (error) {
    return {
      what,
      is: 'limited',
      detail: `diff cannot use it. ${patience.aborted ? 'It does not answer.' : messageOf(error)}`,
    }
  }
}
