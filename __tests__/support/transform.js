import { createTransformer } from '@swc/jest'

// Without its asynchronous half, so that an import on demand ends before a virtual clock moves on.
export default {
  createTransformer: (options) => ({ ...createTransformer(options), processAsync: undefined }),
}
