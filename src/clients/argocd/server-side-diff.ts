import { hasStatus } from '../http/api-error.js'
import { refOf, type KubeObject } from '../../model/objects.js'
import type { ServerClient } from './client.js'
import { GRPC_WEB } from './grpc-web.js'

/** What the server puts before Kubernetes' own words. */
const DRY_RUN_FAILED = /^.*?error running server side apply in dryrun mode for resource \S+ /s

/**
 * Has the server try an object in a dry run, and gives Kubernetes' refusal, if any. Throws if there was no dry run.
 * Its REST form cannot carry the live object, so this one call is gRPC: ApplicationServerSideDiffQuery in
 * https://github.com/argoproj/argo-cd/blob/v3.4.3/server/application/application.proto
 */
export async function serverSideDiff(
  client: ServerClient,
  app: KubeObject<{ project?: string }>,
  live: KubeObject,
  wanted: KubeObject,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { group, kind, namespace, name } = refOf(live)
  const resource = message({ 1: group, 2: kind, 3: namespace, 4: name, 6: JSON.stringify(live) })
  const body = message({
    1: app.metadata.name,
    2: app.metadata.namespace ?? '',
    3: app.spec?.project || 'default',
    4: resource,
    5: JSON.stringify(wanted),
  })
  const frame = Buffer.concat([Buffer.alloc(5), body])
  frame.writeUInt32BE(body.length, 1)
  const path = '/application.ApplicationService/ServerSideDiff'
  try {
    await client.api.text(
      { method: 'POST', path, bytes: frame, contentType: GRPC_WEB, accept: GRPC_WEB },
      signal,
      false,
    )
    return undefined
  } catch (error) {
    if (!hasStatus(error, 400) || !DRY_RUN_FAILED.test(error.message)) throw error
    return error.message.replace(DRY_RUN_FAILED, '')
  }
}

/** A protobuf message whose fields are all text or messages. */
function message(fields: Record<number, string | Buffer>): Buffer {
  const varint = (n: number): number[] => (n < 128 ? [n] : [(n & 127) | 128, ...varint(n >>> 7)])
  return Buffer.concat(
    Object.entries(fields).flatMap(([number, value]) => {
      const bytes = Buffer.from(value)
      return [Buffer.from([(Number(number) << 3) | 2, ...varint(bytes.length)]), bytes]
    }),
  )
}
