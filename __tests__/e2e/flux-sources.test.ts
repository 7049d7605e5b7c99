import { expect } from '@jest/globals'
import { join } from 'node:path'
import { deployment, fluxObject, gitRepository, kustomization } from '../../lab/fixtures.js'
import { writeFiles } from '../../lab/repository.js'
import { tool } from './support/charts.js'
import {
  exampleRole,
  expectCrashDiagnosis,
  expectResult,
  lab,
  recorded,
  SOON,
  withFlux,
} from './support/scenario.js'
import { on } from './support/shorthands.js'

const imageObject = (kind, spec) => ({
  apiVersion: 'image.toolkit.fluxcd.io/v1',
  kind,
  metadata: { name: 'web' },
  spec,
})

withFlux('Buckets', () => {
  recorded('a Kustomization is judged on what its Bucket holds now, and proven by digest', async (scene) => {
    const upload = (image) =>
      writeFiles(join(lab.flux.s3.folder, scene.name), { 'app/all.yaml': deployment('web', image) })
    upload('lab/ready:v1')
    const spec = { bucketName: scene.name, endpoint: lab.flux.s3.address, insecure: true, region: 'lab' }
    await scene.apply(
      {
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { name: 's3' },
        stringData: { accesskey: 'lab', secretkey: 'lab' },
      },
      fluxObject('Bucket', 'files', scene.name, { ...spec, secretRef: { name: 's3' } }),
      kustomization('apps', scene.name, { sourceRef: { kind: 'Bucket', name: 'files' } }),
    )
    const earlier = (await scene.run(on(scene, 'ks/apps'))).outputs.revision
    upload('lab/ready:second')
    const step = await scene.run(on(scene, 'ks/apps'))
    expectResult(step, 'succeeded')
    expect(await scene.imageOf()).toBe('lab/ready:second')

    expectResult(await scene.run(on(scene, 'ks/apps', { revision: step.outputs.revision })), 'succeeded')
    expectResult(
      await scene.run(on(scene, 'ks/apps', { revision: earlier, ...SOON })),
      'failed',
      /does not have/,
    )
    expectResult(
      await scene.run(on(scene, 'ks/apps', { revision: 'ab'.repeat(20) })),
      'failed',
      /records no commit/,
    )
    upload('lab/crash:the-third')
    expectCrashDiagnosis(await scene.run(on(scene, 'ks/apps', SOON)))
  })
})

withFlux(
  'Image automation',
  () => {
    async function trackImage(scene, range) {
      const image = `${lab.flux.registry}/${scene.name}/web`
      const push = (tag) =>
        tool('crane', ['append', '--oci-empty-base', '--new_layer=/dev/null', `--new_tag=${image}:${tag}`])
      await push('1.0.0')
      await scene.apply(
        imageObject('ImageRepository', { image, interval: '1h', insecure: true }),
        imageObject('ImagePolicy', { imageRepositoryRef: { name: 'web' }, policy: { semver: { range } } }),
      )
      return { image, push }
    }

    recorded('a tag that was just pushed is found, and committed by the automation', async (scene) => {
      const { image, push } = await trackImage(scene, '1.x')
      const marker = JSON.stringify({ $imagepolicy: `${scene.name}:web` })
      await scene.repo.commit({
        'app/pod.yaml': `apiVersion: v1\nkind: Pod\nmetadata:\n  name: web\nspec:\n  image: ${image}:0.1.0 # ${marker}\n`,
      })
      await scene.apply(
        gitRepository('repo', scene.name, scene.repo.url),
        imageObject('ImageUpdateAutomation', {
          interval: '1h',
          sourceRef: { kind: 'GitRepository', name: 'repo' },
          git: { commit: { author: { email: 'lab@example.invalid' } }, push: { branch: 'updates' } },
        }),
      )
      const kubeconfig = await scene.userWith([[scene.name, exampleRole('flux.yaml', 'gitops-sync-flux')]])
      expect((await scene.run(on(scene, 'imagepolicy/web', { kubeconfig }))).outputs.revision).toBe('1.0.0')
      await push('1.1.0')
      const policy = await scene.run(on(scene, 'imagepolicy/web'))
      expect(policy.outputs).toMatchObject({ result: 'succeeded', revision: '1.1.0', changed: 'true' })

      const update = await scene.run(on(scene, 'iua/web'))
      expectResult(update, 'succeeded')
      expect(await scene.repo.git('show', `${update.outputs.revision}:app/pod.yaml`)).toContain(
        `${image}:1.1.0`,
      )
    })

    recorded(
      'a policy that no tag fits, and a registry that lacks the image, fail by name',
      async (scene) => {
        await trackImage(scene, '9.x')
        expectResult(await scene.run(on(scene, 'imagerepository/web')), 'succeeded')
        expectResult(await scene.run(on(scene, 'imagepolicy/web', SOON)), 'failed', /ImagePolicy \S+\/web: /)
        await scene.patch('imagerepository', 'web', {
          spec: { image: `${lab.flux.registry}/${scene.name}/absent` },
        })
        expectResult(
          await scene.run(on(scene, 'imagepolicy/web', SOON)),
          'failed',
          /ImageRepository \S+\/web: .*absent/,
        )
      },
    )
  },
  Boolean(lab.flux?.scansImages),
)
