import { expect } from '@jest/globals'
import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { load, loadAll } from 'js-yaml'
import { once } from 'es-toolkit/function'
import { APPLICATION_ON_RUNNER, GENERATOR, SET } from '../../src/drivers/argo/diff/fields.js'
import { MODELLED } from '../../src/drivers/flux/diff/fields.js'
import { tool } from './support/charts.js'
import { lab, scenario } from './support/scenario.js'

// A field that a new CRD brings makes a diff `unknown`. It also fails here, until it is modelled or listed as left out.

const ARGO_CRDS = [join(process.env.ARGOCD_CRDS ?? '', lab.argocd.version), process.env.ARGOCD_CRDS].find(
  (it) => it && existsSync(join(it, 'applicationset-crd.yaml')),
)

const fluxCrds = once(async () => {
  const { stdout } = await tool('flux', ['install', '--export', '--components-extra=source-watcher'])
  return loadAll(stdout).filter((it) => it?.kind === 'CustomResourceDefinition')
})

const specOf = ({ spec }) => spec.versions.find((it) => it.storage).schema.openAPIV3Schema.properties.spec
const fieldsOf = (schema) => (schema.items ?? schema).properties ?? {}

/** `invented` are modelled and not in the schema. `leftOut` are in the schema and not modelled. */
function holdAgainst(schema, modelled) {
  const paths = modelled.map((it) => it.split('=')[0])
  const leftOut = (below, prefix) =>
    Object.entries(fieldsOf(below)).flatMap(([key, child]) => {
      if (paths.includes(prefix + key)) return []
      return paths.some((it) => it.startsWith(`${prefix}${key}.`))
        ? leftOut(child, `${prefix}${key}.`)
        : prefix + key
    })
  const exists = (path) => path.split('.').reduce((at, key) => at && fieldsOf(at)[key], schema)
  return { invented: paths.filter((it) => !exists(it)), leftOut: leftOut(schema, '').sort().join(' ') }
}

const leaving = (names) => ({ invented: [], leftOut: names.split(/\s+/).sort().join(' ') })

scenario("the modelled fields are those of Flux's published CRDs", async () => {
  const crds = await fluxCrds()
  const held = Object.entries(MODELLED).map(([kind, modelled]) => [
    kind,
    holdAgainst(specOf(crds.find(({ spec }) => spec.names.kind === kind)), modelled),
  ])
  expect(Object.fromEntries(held)).toEqual({
    Kustomization: leaving(''),
    HelmRelease: leaving(`install.disableTakeOwnership upgrade.disableTakeOwnership upgrade.force
      upgrade.preserveValues`),
    GitRepository: leaving('include'),
    OCIRepository: leaving('ignore ref.semverFilter'),
    HelmRepository: leaving(''),
    HelmChart: leaving(''),
    ExternalArtifact: leaving(''),
    ArtifactGenerator: leaving(''),
  })
})

scenario(
  "the modelled fields are those of Argo CD's published CRDs",
  () => {
    const [application, set] = ['application', 'applicationset'].map((name) =>
      specOf(load(readFileSync(join(ARGO_CRDS, `${name}-crd.yaml`), 'utf8'))),
    )
    const ofSources = ['source', 'sources', 'sourceHydrator.drySource'].flatMap((source) =>
      ['directory.jsonnet', 'kustomize.version', 'plugin'].map((it) => `${source}.${it}`),
    )
    expect({
      application: holdAgainst(application, APPLICATION_ON_RUNNER),
      set: holdAgainst(set, SET),
      generator: holdAgainst(set.properties.generators, GENERATOR),
    }).toEqual({
      application: leaving(ofSources.join(' ')),
      set: leaving(''),
      generator: leaving(`clusterDecisionResource plugin pullRequest scmProvider
        clusters.template git.template list.template matrix.template merge.template`),
    })
  },
  { when: lab.argocd.isNewest && Boolean(ARGO_CRDS) },
)
