import { expect } from '@jest/globals'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { configMap, deployment } from '../../lab/fixtures.js'
import { expectResult, FULL, lab, scenario, until } from './support/scenario.js'

const applying = (scene, inputs, options = undefined, objects = [configMap('a')]) => {
  scene.write({ 'all.yaml': objects })
  const release = { operation: 'apply', manifests: 'all.yaml', release: 'shop', namespace: scene.name }
  return scene.start({ ...release, ...inputs }, options)
}
const saved = (scene, name) => readFileSync(join(scene.workspace, name), 'utf8').trim()
const isRunning = (pid) => {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
  } catch {
    return false
  }
}

scenario('verify gets the deploy in its environment, and none of the credentials', async (scene) => {
  const url = 'https://shop.example.com/$(id);`id`'
  const env = {
    KUBECONFIG: lab.kubeconfig,
    GITHUB_TOKEN: 'job-token',
    ACTIONS_ID_TOKEN_REQUEST_TOKEN: 'oidc-token',
    COPIED: `Bearer ${lab.token}`,
    OWN_PASSWORD: 'for-the-test',
  }
  const verify = 'env > env.txt\ncp "$DEPLOY_REPORT_FILE" report.json\necho ::error::only text'
  const step = await applying(scene, { verify, 'environment-url': url }, { env }).result
  expectResult(step, 'succeeded', /"verify" passed/)
  const seen = saved(scene, 'env.txt')
  expect(seen.split('\n')).toEqual(
    expect.arrayContaining([
      `DEPLOY_URL=${url}`,
      `DEPLOY_NAMESPACE=${scene.name}`,
      'OWN_PASSWORD=for-the-test',
    ]),
  )
  expect(seen).not.toMatch(new RegExp(`INPUT_|KUBECONFIG|job-token|oidc-token|${lab.token}`))
  expect(JSON.parse(saved(scene, 'report.json')).targets[0].resources).toHaveLength(1)
  expect([step.errors, step.log]).toEqual([[], expect.stringContaining('verify: ::error::only text')])
})

scenario('a failed verify is red everywhere, and is rolled back', async (scene) => {
  const github = await scene.github()
  const good = await scene.deployApp([deployment('web', 'lab/ready:v1')])
  const bad = await scene.push(deployment('web', 'lab/ready:v2'))
  const verify = 'echo "$DEPLOY_REVISION in $DEPLOY_NAMESPACE: 503" >&2\n(exit 7) | cat\necho unreached'
  const inputs = { verify, 'rollback-on-failure': true, check: true, 'github-environment': 'production' }
  const step = await scene.sync(inputs, { env: github.env('push', bad) })
  expectResult(step, 'failed', /"verify" exited with code 7\. .*olled back/)
  expect(step.summary).toContain(`${bad} in ${scene.name}: 503\n\`\`\``)
  expect([step.outputs['rolled-back'], step.outputs.revision]).toEqual(['true', good])
  expect(await scene.imageOf()).toBe('lab/ready:v1')
  expect([github.checks[0].conclusion, github.deployments[0].statuses.at(-1).state]).toEqual([
    'failure',
    'failure',
  ])
  const { history } = (await scene.sync({ operation: 'status', wait: 'none' })).report.targets[0]
  expect(history.filter(({ failedAt }) => failedAt).map(({ revision }) => revision)).toEqual([bad])
})

scenario('verify does not run on a deploy that is red', async (scene) => {
  const step = await applying(scene, { verify: 'echo smoke', grace: '0s' }, {}, [
    deployment('web', 'lab/crash:v1'),
  ]).result
  expectResult(step, 'failed', /exits with code 1/)
  expect([step.report.verify, step.log]).toEqual([undefined, expect.not.stringContaining('smoke')])
})

const STUBBORN =
  "(trap '' TERM; sleep 600 & echo $! > pid; wait) &\nuntil [ -s pid ]; do sleep 0.1; done; echo begun"
for (const [result, verify, inputs, when] of [
  ['cancelled', `${STUBBORN}; wait`, {}, true],
  ['timed-out', `${STUBBORN}; wait`, { timeout: '20s' }, FULL],
  ['succeeded', STUBBORN, {}, FULL],
]) {
  scenario(
    `a verify that ends as ${result} leaves no process behind`,
    async (scene) => {
      const running = applying(scene, { verify, ...inputs })
      await running.logged('verify: begun')
      if (result === 'cancelled') running.process.kill('SIGINT')
      expectResult(await running.result, result, /"verify"/)
      await until('its child to end', () => !isRunning(saved(scene, 'pid')), 5_000)
    },
    { when },
  )
}
