import { readFileSync, writeFileSync } from 'node:fs'
import { startApiProxy, type Exchange, type ProxyOptions } from './api-proxy.js'
import { restart } from './control.js'
import type { LabInfo } from './lab.js'

export function patchesApplication({ method, path }: Exchange): boolean {
  return method === 'PATCH' && path.includes('/applications/')
}

/** Runs `work` while Argo CD's controller reaches the API through a proxy, which makes its rare races certain. */
export async function withControllerBehindProxy(
  lab: LabInfo,
  options: ProxyOptions,
  work: () => Promise<void>,
): Promise<void> {
  const proxy = await startApiProxy(lab, options)
  const direct = readFileSync(lab.argocd.kubeconfig, 'utf8')
  const connectTo = (server: string): Promise<void> => {
    writeFileSync(lab.argocd.kubeconfig, direct.replace(lab.server, server))
    return restart(lab, 'argocd-application-controller')
  }
  try {
    await connectTo(proxy.server)
    await work()
  } finally {
    await connectTo(lab.server)
    proxy.close()
  }
}
