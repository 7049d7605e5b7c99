import { expect, test } from '@jest/globals'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import pLimit from 'p-limit'
import { application, deployment, fluxObject, gitRepository, kustomization } from '../../lab/fixtures.js'
import { ROOT } from '../../lab/runner.js'
import { MISTAKES, PIN, VALUE } from '../causes/mistakes.js'
import { chartFiles, tool } from './support/charts.js'
import { secret } from './support/releases.js'
import { AT_ONCE, expectResult, FULL, lab, slow, TestScene, until, withFlux } from './support/scenario.js'

const { RECORD, SHARE } = process.env
const ERRORS = join(ROOT, '__tests__/causes/errors.json')

/** Makes the mistake in a folder of its own, and gives what each tool says of it. */
async function errorsOf(scene, { stage, passesFlux }, folder) {
  const app = `${scene.name}-${folder}`
  const source = { repoURL: scene.repo.url, path: folder, targetRevision: 'main' }
  const sourceRef = { kind: 'GitRepository', name: 'repo' }
  await scene.apply(
    { ...application(app, scene.repo.url, scene.name, { source }), operation: { sync: {} } },
    stage === 'helm'
      ? fluxObject('HelmRelease', folder, scene.name, {
          chart: { spec: { chart: `./${folder}`, sourceRef } },
        })
      : kustomization(folder, scene.name, { path: `./${folder}` }),
  )
  const [program, verb] = stage === 'helm' ? ['helm', 'template'] : ['kustomize', 'build']
  const printed = await tool(program, [verb, folder], scene.repo.folder).catch((error) => error)
  const argo = await until(`Argo CD to fail on ${folder}`, async () => {
    const { conditions = [], operationState } = (await scene.get('app', app)).status ?? {}
    const refused = operationState?.syncResult?.resources?.find(({ status }) => status === 'SyncFailed')
    const about = refused && { message: `${refused.kind} ${refused.name}: ${refused.message}` }
    return (
      operationState?.finishedAt &&
      (conditions.find(({ type }) => type === 'ComparisonError') ?? about ?? operationState).message
    )
  })
  const kind = stage === 'helm' ? 'hr' : 'ks'
  const flux = passesFlux
    ? undefined
    : await until(`Flux to fail on ${folder}`, async () => {
        const ready = (await scene.get(kind, folder)).status?.conditions?.find(({ type }) => type === 'Ready')
        return (
          ready?.status === 'False' &&
          !/does not have an artifact|not found, retrying|building artifact|has not been reconciled/.test(
            ready.message,
          ) &&
          ready.message
        )
      })
  return {
    targets: flux ? [app, `${kind}/${scene.name}/${folder}`] : [app],
    errors: { program: printed.stderr || undefined, argo, flux },
  }
}

withFlux(
  'everyday mistakes',
  () => {
    test('are named by the step, without the value of a Secret', async () => {
      const scene = await new TestScene(lab).open()
      const inFolder = ({ files }, index) =>
        Object.entries(files).map(([name, text]) => [`m${index}/${name}`, text])
      await scene.repo.commit(Object.fromEntries(MISTAKES.flatMap(inFolder)))
      await scene.apply(gitRepository('repo', scene.name, scene.repo.url))
      await until('the artifact', async () => (await scene.get('gitrepo', 'repo')).status?.artifact)
      const all = await pLimit(4).map(MISTAKES, async (mistake, index) => {
        const { targets, errors } = await errorsOf(scene, mistake, `m${index}`)
        const step = RECORD ? undefined : await scene.run({ targets: targets.join(), ...AT_ONCE })
        for (const kind of ['ks', 'hr', 'app'])
          await scene.cluster.delete(scene.ref(kind, kind === 'app' ? targets[0] : `m${index}`), {
            propagation: 'Background',
          })
        return { ...mistake, errors, step }
      })
      if (RECORD) {
        const text = JSON.stringify(
          Object.fromEntries(all.map(({ title, errors }) => [title, errors])),
          undefined,
          2,
        )
        const neutral = text
          .replaceAll(scene.repo.folder, '/repo')
          .replaceAll(lab.folder, '/lab')
          .replaceAll(scene.name, 'shop')
        return writeFileSync(ERRORS, `${neutral}\n`)
      }
      for (const { title, kind, names, step } of all) {
        expectResult(step, 'failed')
        const messages = step.report.targets.map(({ message }) => message.replace(/\s+/g, ' '))
        expect({ title, messages }).toEqual({
          title,
          messages: messages.map(() => expect.stringMatching(names)),
        })
        if (kind === 'Secret')
          expect(step.log + step.summary).not.toMatch(new RegExp(`${VALUE}|${PIN}|${btoa(VALUE)}`))
      }
    }, 900_000)
  },
  Boolean(lab.flux && (FULL || RECORD) && SHARE !== 'alone'),
)

withFlux('Flux', () => {
  slow(
    "a diff shows no scalar of a Secret's values file, however the chart has encoded it",
    async (scene) => {
      const env = {
        PLAIN: '{{ .Values.app.licence }}',
        ENCODED: '{{ printf `id:%s` .Values.app.licence | b64enc }}',
      }
      await scene.repo.commit(chartFiles('chart', '1.0.0', 'lab/ready:v1'))
      const chart = { spec: { chart: './chart', sourceRef: { kind: 'GitRepository', name: 'repo' } } }
      await scene.apply(
        secret('values', { 'values.yaml': `app:\n  licence: ${VALUE}\n` }),
        gitRepository('repo', scene.name, scene.repo.url),
        fluxObject('HelmRelease', 'web', scene.name, {
          chart,
          valuesFrom: [{ kind: 'Secret', name: 'values' }],
        }),
      )
      const inputs = { targets: `hr/${scene.name}/web` }
      expectResult(await scene.run(inputs), 'succeeded')
      await scene.repo.commit(
        chartFiles('chart', '1.1.0', 'lab/ready:v1', {
          'web.yaml': deployment('web', 'lab/ready:v1', { env }),
        }),
      )
      const step = await scene.run({ ...inputs, operation: 'diff' })
      expectResult(step, 'succeeded')
      expect(step.summary).toMatch(/name: PLAIN\n.*value: \*\*\*\n.*name: ENCODED\n.*value: \S*\*\*\*/)
      expect(step.log + step.summary + JSON.stringify(step.report)).not.toMatch(
        new RegExp(`${VALUE}|${btoa(`id:${VALUE}`)}`),
      )
    },
  )
})
