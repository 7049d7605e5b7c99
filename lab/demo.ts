import { configMap, deployment, hook, service } from './fixtures.js'
import { startLab } from './lab.js'
import { Scene } from './scene.js'

const lab = await startLab()
try {
  const scene = new Scene(lab, 'shop')
  const commits = [
    { title: 'A good commit', image: 'lab/ready:v1', expected: 'succeeded' },
    { title: 'A commit whose pods crash', image: 'lab/crash:v2', expected: 'failed' },
  ]
  for (const { title, image, expected } of commits) {
    const migration = hook('PreSync', 'migrate', 'lab/ready:v1')
    const revision = await scene.push(
      migration,
      configMap('settings'),
      service('web'),
      deployment('web', image, { replicas: 2 }),
    )
    await scene.createApp({ syncPolicy: { syncOptions: ['CreateNamespace=true'] } })

    console.log(`\n===== ${title}: the log =====\n`)
    const { log, summary, outputs, code } = await scene.run({ targets: 'shop', revision, grace: '5s' })
    console.log(`${log}\n===== The job summary (exit code ${code}) =====\n\n${summary}`)
    if (outputs.result !== expected) process.exitCode = 1
  }
} finally {
  await lab.stop()
}
process.exit()
