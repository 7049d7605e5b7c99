import { fields, type Modelled } from '../../../diff/modelled.js'

/** When and as whom Flux acts, and what it awaits afterwards. None of it changes what is applied. */
const OF_ANY_TARGET = fields(
  'interval timeout suspend dependsOn serviceAccountName kubeConfig healthCheckExprs',
)
const OF_ANY_SOURCE = fields('url interval timeout suspend provider secretRef')
const CHART = fields(
  'chart version sourceRef reconcileStrategy valuesFiles ignoreMissingValuesFiles interval verify',
)
const HELM_ACTION = `crds disableHooks disableSchemaValidation disableOpenAPIValidation disableWait disableWaitForJobs
  remediation serverSideApply strategy timeout`

/** By kind. A ConfigMap or Secret of settings has no spec. */
export const MODELLED: Record<string, Modelled> = {
  Kustomization: [
    ...OF_ANY_TARGET,
    ...fields('sourceRef path prune force deletionPolicy decryption retryInterval wait healthChecks'),
    ...fields(
      'targetNamespace namePrefix nameSuffix commonMetadata images patches components ignoreMissingComponents',
    ),
    ...fields('substitute substituteFrom.kind substituteFrom.name substituteFrom.optional', 'postBuild'),
  ],
  HelmRelease: [
    ...OF_ANY_TARGET,
    ...fields('chartRef chart.metadata releaseName targetNamespace storageNamespace values'),
    ...fields('maxHistory persistentClient driftDetection test rollback uninstall waitStrategy'),
    ...CHART.map((field) => `chart.spec.${field}`),
    ...fields('kind name optional valuesKey targetPath', 'valuesFrom'),
    ...fields('labels annotations', 'commonMetadata'),
    ...fields('images patches.patch patches.target', 'postRenderers.kustomize'),
    ...fields(`${HELM_ACTION} skipCRDs createNamespace replace`, 'install'),
    ...fields(`${HELM_ACTION} cleanupOnFail`, 'upgrade'),
  ],
  GitRepository: [
    ...OF_ANY_SOURCE,
    ...fields('proxySecretRef serviceAccountName verify ignore recurseSubmodules sparseCheckout'),
    ...fields('branch tag semver name commit', 'ref'),
  ],
  OCIRepository: [
    ...OF_ANY_SOURCE,
    ...fields('proxySecretRef certSecretRef serviceAccountName verify insecure'),
    ...fields('tag semver digest', 'ref'),
    ...fields('operation mediaType=application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'layerSelector'),
  ],
  HelmRepository: [...OF_ANY_SOURCE, ...fields('certSecretRef accessFrom passCredentials insecure type')],
  HelmChart: [...CHART, 'suspend'],
  ExternalArtifact: ['sourceRef'],
  ArtifactGenerator: [
    ...fields('alias kind name namespace', 'sources'),
    ...fields('name revision originRevision copy.from copy.to copy.exclude copy.strategy', 'artifacts'),
  ],
}
