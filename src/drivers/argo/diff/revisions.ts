import type { GitRevision } from '../../../model/source.js'
import { isRange, tagIn } from '../../../render/tag-ranges.js'
import type { RenderTools } from '../../../render/tools.js'

/** To Argo CD, a range such as `1.*` stands for its highest tag, even where a branch has that name. */
export async function commitFollowed(tools: RenderTools, { url, revision }: GitRevision): Promise<string> {
  const tag = isRange(revision) ? await tagIn(tools.git.repository(url), revision) : undefined
  return tools.commitOf({ url, revision: tag ? `refs/tags/${tag}` : revision })
}
