import { expect, test } from '@jest/globals'
import { GitHost } from '../../lab/git-host.js'
import { systemClock } from '../../src/base/clock.js'
import { Refusal } from '../../src/base/errors.js'
import { kustomizeEdits } from '../../src/edit/kustomize.js'
import { readValue } from '../../src/edit/yaml-edit.js'
import { parseImage } from '../../src/model/images.js'
import { parsePlace } from '../../src/model/places.js'
import { deliver, pushDraft } from '../../src/plans/write-back/delivery.js'
import { planDeploy } from '../../src/plans/write-back/deploy.js'
import { changesIn } from '../../src/plans/write-back/message.js'
import { lastDeploy, planRevert } from '../../src/plans/write-back/revert.js'
import { gitWith, repositoryAt, served, surroundings } from '../support/git.js'

const host = await new GitHost(served, () => 'write').start()
const overlay = (tag) => `images:\n- name: shop\n  newTag: ${tag} # by CI\n`
const PATIENCE_MS = 120_000

/** Two clusters whose Kustomizations have one name, and a real repository. The e2e tests have the renderers. */
async function setUp() {
  const repo = repositoryAt(host)
  await repo.commit({ 'staging/k.yaml': overlay('v1'), 'prod/k.yaml': overlay('v1') })
  const git = gitWith('token', host)
  const home = { url: repo.url, revision: 'main' }
  const targetIn = (scope) => {
    const place = parsePlace(`${scope}/k.yaml:images[0].newTag`)
    const part = {
      async render(tips) {
        const tag = readValue((await tips.checkout(home)).text(place.file), place)
        return [{ spec: { containers: [{ image: `shop:${tag}` }] } }]
      },
      async edits(tips, wanted) {
        const files = await tips.checkout(home)
        return kustomizeEdits(files, place.file, wanted).map((edit) => ({ files, edit }))
      },
    }
    return {
      ref: { kind: 'Kustomization', namespace: 'flux-system', name: 'apps' },
      scope,
      homes: [home],
      parts: [part],
    }
  }
  const task = { clock: systemClock, signal: surroundings.signal, log() {} }
  const write = (author) => deliver(task, git, author, pushDraft, () => {})
  return {
    repo,
    tags: () =>
      Promise.all(
        ['staging', 'prod'].map(async (it) => /v\d/.exec(await repo.git('show', `main:${it}/k.yaml`))[0]),
      ),
    deploy: (scope, images) =>
      write((tips) =>
        planDeploy(
          [{ own: [targetIn(scope)], ofChildren: async () => [] }],
          { images: images.split(' ').map(parseImage), places: [], warn() {} },
          tips,
        ),
      ),
    rollBack: (scope) =>
      write(async (tips) =>
        planRevert(await lastDeploy({ own: [targetIn(scope)], ofChildren: async () => [] }, tips), {}, tips),
      ),
  }
}

test(
  'a rollback leaves alone the commit of a namesake in another cluster',
  async () => {
    const { deploy, rollBack, tags } = await setUp()
    await deploy('prod', 'shop:v2')
    await deploy('staging', 'shop:v3')
    await rollBack('prod')
    expect(await tags()).toEqual(['v3', 'v1'])
    await expect(rollBack('prod')).rejects.toThrow(/there is none to undo/)
  },
  PATIENCE_MS,
)

test(
  'a value that a person has changed since is left alone',
  async () => {
    const { repo, deploy, rollBack, tags } = await setUp()
    await deploy('prod', 'shop:v2')
    await repo.commit({ 'prod/k.yaml': overlay('v9') })
    await expect(rollBack('prod')).rejects.toThrow(
      /has been changed since \w{7}, to v9, so it was left alone/,
    )
    expect(await tags()).toEqual(['v1', 'v9'])
  },
  PATIENCE_MS,
)

test(
  'two versions of one image are refused',
  async () => {
    const { deploy, tags } = await setUp()
    await expect(deploy('prod', 'shop:v2 shop:v3')).rejects.toEqual(
      new Refusal('"images" has several versions of shop, and only one can be written.'),
    )
    expect(await tags()).toEqual(['v1', 'v1'])
  },
  PATIENCE_MS,
)

test('a squash keeps its changes, and a line that only looks like one is passed over', () => {
  const change = {
    target: 'Application argocd/shop',
    scope: 'prod',
    from: [],
    to: [],
    places: [],
    base: 'a'.repeat(40),
  }
  const lines = [change, { ...change, base: '--all' }, { ...change, places: 1 }, null].map((it) =>
    JSON.stringify(it),
  )
  const message = [...lines, '{'].map((line) => `    Gitops-Sync-Change: ${line}\r\n`).join('')
  expect(changesIn(message)).toEqual([change])
})
