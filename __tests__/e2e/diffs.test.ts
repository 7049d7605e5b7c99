import { describe, expect } from '@jest/globals'
import { readFileSync } from 'node:fs'
import { describeCase, generateCases, parseCase } from '../../lab/diffs/cases.js'
import { runTrials, wrongAnswerIn } from '../../lab/diffs/trial.js'
import { everyTarget } from '../../src/model/report.js'
import { lab, recorded, scenario, withFlux } from './support/scenario.js'

// Each case is compared, merged and deployed, and the diff is held against what the controller did.

/** What `npm run diffs` has found and shrunk. */
const FOUND = JSON.parse(readFileSync(new URL('support/found-diffs.json', import.meta.url), 'utf8'))

const textOf = (target) =>
  everyTarget([target])
    .flatMap(({ result, message, resources }) => [
      `${result}: ${message}`,
      ...resources.map(({ kind, name, action, diff = '' }) => `${kind}/${name} ${action}\n${diff}`),
    ])
    .join('\n')

async function expectNoWrongAnswer(scene, cases) {
  const trials = await runTrials(scene, cases)
  const faults = trials.map((it) => [describeCase(it.case), it.unworkable ?? wrongAnswerIn(it)])
  expect(faults.filter(([, fault]) => fault)).toEqual([])
  return trials
}

/** `table` gives each case with something that its diff says, both ways in. */
const answering = (table) => async (scene) => {
  const trials = await expectNoWrongAnswer(scene, Object.keys(table).map(parseCase))
  for (const { case: given, answers } of trials)
    for (const { way, target } of answers)
      expect(`${describeCase(given)} (${way})\n${textOf(target)}`).toMatch(table[describeCase(given)])
}

describe('Argo CD as the judge', () => {
  scenario(
    'generated changes have no wrong answer',
    async (scene) => {
      const layouts = ['argo-directory', 'argo-kustomize', 'argo-helm', 'argo-set']
      const trials = await expectNoWrongAnswer(
        scene,
        layouts.flatMap((layout) => generateCases(1, 1, [layout])),
      )
      expect(trials.flatMap(({ answers }) => answers.map(({ judgement }) => judgement.is))).toEqual(
        Array(8).fill('right'),
      )
    },
    { when: lab.argocd.isNewest },
  )

  recorded(
    'a sync writes more than Argo CD compares',
    answering({
      'argo-directory with ignoreReplicas: replicas, image': /^\+ {2}replicas: 0$/m,
      'argo-directory with forceOption: selector':
        /failed: .*spec\.selector of a Deployment cannot be changed/,
      'argo-directory with forceMark, replaceMark: image': 'Deployment/web replaced',
      'argo-directory with forceMark, replaceMark: selector': 'Deployment/web replaced',
      'argo-directory: httpProbe, valueFrom, port': 'Deployment/web configured',
    }),
    { when: lab.argocd.isNewest },
  )

  recorded(
    'charts render as in Argo CD',
    answering({
      'argo-helm with random: host': /^\+ {2}url: nats:\/\/queue-b/m,
      'argo-helm with published, lentValues, valueFiles: topValue, nestedValue': /^\+ {2}size: nested-2/m,
      'argo-helm with valueFiles: nestedValue': /^\+ {2}size: nested-2/m,
      'argo-kustomize with inflated: inflatedValue': /^\+ {2}size: large/m,
    }),
    { when: lab.argocd.isNewest },
  )

  recorded(
    'sets generate as in Argo CD',
    answering({
      'argo-set with filledRepository: newFolder': /Application\/\S+-three created/,
      'argo-set with fileGenerator: commentOnly, bigNumber':
        /-four created[^]*build: "1\.234567e\+06"|build: "1\.234567e\+06"[^]*-four created/,
      'argo-set: twice': /failed: .*two Applications the name/,
      'argo-set with clusters: newFolder': /Application\/\S+-three created[^]*zone: zone-of-/,
      'argo-set with merge, functions, templatePatch, strict: newFolder': /-three created[^]*patched: "3"/,
    }),
    { when: lab.argocd.isNewest },
  )
})

withFlux('Flux as the judge', () => {
  recorded(
    'a release is uninstalled before it takes another name',
    answering({
      'flux-release with claim: releaseName': 'PersistentVolumeClaim/data replaced',
      'flux-release with claim: chartName': 'PersistentVolumeClaim/data replaced',
    }),
  )

  recorded(
    'an upgrade renders as in helm-controller',
    answering({
      'flux-release with parameter, valuesFrom: valuesFromValue': /^\+ {2}tier: whole-2/m,
      'flux-release with isUpgrade, revisionJob: host': /Job\/run-2 created/,
      'flux-release with isUpgrade, random: host': /^\+ {2}upgrade: is true\n\+ {2}url: nats:\/\/queue-b/m,
      'flux-release with lookup: host': /unknown: .*found.*calls "lookup"/,
    }),
  )

  recorded(
    'a Kustomization gets only what its artifact holds',
    answering({
      'flux-kustomization with plain: link': 'ConfigMap/settings pruned',
      'flux-kustomization with plain, sourceIgnore: image': 'Deployment/web configured',
      'flux-generated: image, extra': 'ConfigMap/extra created',
      'flux-generated with plain: exclude': 'ConfigMap/old pruned',
    }),
    { when: lab.flux?.extras.includes('source-watcher') },
  )
})

describe('what generated changes have found', () => {
  for (const text of FOUND)
    recorded(text, (scene) => expectNoWrongAnswer(scene, [parseCase(text)]), {
      when: text.startsWith('argo') ? lab.argocd.isNewest : Boolean(lab.flux),
    })
})
