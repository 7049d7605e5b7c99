import { expect, test } from '@jest/globals'
import { countBy } from 'es-toolkit/array'
import fc from 'fast-check'
import { execFile } from 'node:child_process'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { parseAllDocuments } from 'yaml'
import { installTools } from '../../lab/tools.js'
import { configOnHost } from '../support/deploys.js'
import { scratch } from '../support/git.js'
import { build, IMAGES, layouts } from './support/layouts.js'

const { RUNS = 4, SEED = 1, ONLY, SHARE } = process.env
const bin = installTools()

// The oracle runs helm and kustomize on the repository's own working tree, and shares no code with src/.

async function objectsFrom(program, args, cwd) {
  const { stdout } = await promisify(execFile)(join(bin, program), args, { cwd })
  // As text, since Go prints a tag such as 9e1234 without quotes.
  return parseAllDocuments(stdout, { schema: 'failsafe' }).flatMap((it) => it.toJS() || [])
}

async function render({ folder }, { path, valueFiles = [], isRelease }) {
  const helm = (files) =>
    objectsFrom('helm', ['template', 'shop', 'chart', ...files.map((it) => `--values=${it}`)], folder)
  if (!path) return helm(valueFiles.filter((it) => existsSync(join(folder, it))))
  const built = await objectsFrom('kustomize', ['build', path], folder)
  if (!isRelease) return built
  const { valuesFrom = [], values = {} } = built.find(({ kind }) => kind === 'HelmRelease').spec
  const referred = valuesFrom.map(
    ({ name }) => built.find((it) => it.metadata.name === name).data['values.yaml'],
  )
  return helm([...referred, JSON.stringify(values)].map((text) => scratch.file('values.yaml', text)))
}

/** Without the password that the chart makes up. With `moved`, as it must be once those images have `version`. */
function comparable(objects, moved = [], version = undefined) {
  const isMoved = (image) => moved.some((name) => image.startsWith(`${IMAGES[name]}:`))
  const text = JSON.stringify(objects, (key, value) => {
    if (key === 'password' || (moved.includes('shop') && (key === 'checksum' || /^migrate-/.test(value))))
      return undefined
    return key === 'image' && version && isMoved(value) ? value.replace(/:.*/, `:${version}`) : value
  })
  return JSON.parse(text)
}

/** Gives what the targets' places are like, and whether the deploy was refused. */
async function tryLayout(layout) {
  const config = await configOnHost(`${bin}:${process.env.PATH}`)
  const { files, environments, needsSight } = build(layout, config)
  const isTarget = ({ name }) => layout.environments.find((it) => it.name === name).isTarget
  const targets = environments.filter(isTarget)
  const isTied = ({ place }) => place === 'anchored' && layout.asked.length === 1
  const place = targets.some((it) => it.place === 'shared')
    ? 'shared'
    : targets.some(isTied)
      ? 'anchored'
      : 'own'
  // Nothing can protect a reader that is neither live nor declared from a target that has no place of its own.
  const others = layout.others === 'unseen' && (place === 'shared' || needsSight) ? 'declared' : layout.others
  for (const { name, objects } of others === 'declared' ? environments : [])
    files[`clusters/${name}/apps.yaml`] = objects.filter(({ kind }) => kind !== 'HelmRelease')
  const start = await config.commit(files)
  const renderAll = async () => {
    await config.repo.git('reset', '--quiet', '--hard')
    return Promise.all(environments.map((it) => render(config.repo, it)))
  }
  const run = (inputs) =>
    config.run(
      targets.map(({ objects }) => objects[0]),
      inputs,
      { seen: (others === 'live' ? environments : targets).flatMap(({ objects }) => objects) },
    )

  const before = await renderAll()
  const { refusal } = await run({
    images: layout.asked.map((name) => `${IMAGES[name]}:${layout.version}`).join(),
  })
  if (refusal) {
    expect(await config.tip()).toBe(start)
    return { place, refusal }
  }
  const moved = environments.map((it) => (isTarget(it) ? layout.asked : []))
  expect((await renderAll()).map((it, index) => comparable(it, moved[index]))).toEqual(
    before.map((it, index) => comparable(it, moved[index], layout.version)),
  )
  expect([(await run({ operation: 'rollback' })).refusal, await config.changedSince(start)]).toEqual([
    undefined,
    [],
  ])
  return { place }
}

;(SHARE === 'alone' ? test.skip : test)(
  'a deploy changes exactly the asked images in the asked targets and its rollback restores each byte, or it is refused with Git untouched',
  async () => {
    const outcomes = []
    for (const [index, layout] of fc
      .sample(layouts, { seed: Number(SEED), numRuns: Number(RUNS), unbiased: true })
      .entries()) {
      if (ONLY && index !== Number(ONLY)) continue
      const naming = (error) => {
        throw new Error(`With SEED=${SEED} ONLY=${index}, for ${JSON.stringify(layout)}:\n${error.stack}`)
      }
      outcomes.push({ index, ...(await tryLayout(layout).catch(naming)) })
    }
    console.log(
      countBy(outcomes, ({ place, refusal }) => `${place} place, ${refusal ? 'refused' : 'deployed'}`),
    )
    expect(outcomes.filter(({ place, refusal }) => place === 'own' && refusal)).toEqual([])
  },
  60_000 + Number(RUNS) * 30_000,
)
