import type { KubeObject } from '../src/model/objects.js'

type Annotations = Record<string, string>

export interface PodOptions {
  annotations?: Annotations
  replicas?: number
  /** Variables for the simulated node: SECONDS and LOG. */
  env?: Record<string, string>
  container?: object
  pod?: object
  spec?: object
}

/** Spares a workload the soak of an unprobed one, and never gives up on `lab/unready`. */
const PATIENT_PROBE = { tcpSocket: { port: 80 }, failureThreshold: 1000 }

function template(
  name: string,
  image: string,
  { env = {}, container, pod }: PodOptions,
  restartPolicy?: string,
): object {
  const variables = Object.entries(env).map(([key, value]) => ({ name: key, value }))
  const containers = [{ name: 'api', image, ...(variables.length > 0 && { env: variables }), ...container }]
  return { metadata: { labels: { app: name } }, spec: { restartPolicy, containers, ...pod } }
}

export function workload(kind: string, name: string, image: string, options: PodOptions = {}): KubeObject {
  const replicas = kind === 'DaemonSet' ? undefined : (options.replicas ?? 1)
  const container = { readinessProbe: PATIENT_PROBE, ...options.container }
  const spec = {
    replicas,
    selector: { matchLabels: { app: name } },
    template: template(name, image, { ...options, container }),
    ...options.spec,
  }
  return { apiVersion: 'apps/v1', kind, metadata: { name, annotations: options.annotations }, spec }
}

export function deployment(name: string, image: string, options?: PodOptions): KubeObject {
  return workload('Deployment', name, image, options)
}

export function job(name: string, image: string, options: PodOptions = {}): KubeObject {
  const spec = { backoffLimit: 0, template: template(name, image, options, 'Never'), ...options.spec }
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: { name, annotations: options.annotations }, spec }
}

export function hook(phase: string, name: string, image: string, options: PodOptions = {}): KubeObject {
  return job(name, image, {
    ...options,
    annotations: { 'argocd.argoproj.io/hook': phase, ...options.annotations },
  })
}

export function configMap(
  name: string,
  data: Record<string, string> = {},
  annotations?: Annotations,
): KubeObject & { data: object } {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, annotations }, data }
}

export function service(name: string, spec: object = {}): KubeObject {
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name },
    spec: { selector: { app: name }, ports: [{ port: 80 }], ...spec },
  }
}

export function namespace(name: string): KubeObject {
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name } }
}

export function inNamespace<T extends KubeObject>(name: string, object: T): T {
  return { ...object, metadata: { ...object.metadata, namespace: name } }
}

export function wave(number: number): Annotations {
  return { 'argocd.argoproj.io/sync-wave': String(number) }
}

export function application(
  name: string,
  repoURL: string,
  destination: string,
  spec: object = {},
): KubeObject {
  return {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    metadata: { name, namespace: 'argocd' },
    spec: {
      project: 'default',
      source: { repoURL, path: 'app', targetRevision: 'main' },
      destination: { server: 'https://kubernetes.default.svc', namespace: destination },
      ...spec,
    },
  }
}

export function fluxObject(kind: string, name: string, inside: string, spec: object): KubeObject {
  const apiVersion = {
    Kustomization: 'kustomize.toolkit.fluxcd.io/v1',
    HelmRelease: 'helm.toolkit.fluxcd.io/v2',
  }[kind]
  return {
    apiVersion: apiVersion ?? 'source.toolkit.fluxcd.io/v1',
    kind,
    metadata: { name, namespace: inside },
    spec: { interval: '1h', ...spec },
  }
}

export function gitRepository(name: string, inside: string, url: string, spec: object = {}): KubeObject {
  return fluxObject('GitRepository', name, inside, { url, ref: { branch: 'main' }, ...spec })
}

export function kustomization(name: string, inside: string, spec: object = {}): KubeObject {
  const sourceRef = { kind: 'GitRepository', name: 'repo' }
  return fluxObject('Kustomization', name, inside, {
    sourceRef,
    path: './app',
    prune: true,
    targetNamespace: inside,
    ...spec,
  })
}
