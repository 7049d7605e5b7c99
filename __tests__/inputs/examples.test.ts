import { expect, test } from '@jest/globals'
import { readFileSync } from 'node:fs'
import { globSync } from 'tinyglobby'
import { parse } from 'yaml'
import { parseInputs } from '../../src/inputs/check.js'
import { SNIPPETS, stepsIn } from '../support/manual.js'

const action = parse(readFileSync('action.yml', 'utf8'))

const STAND_INS = { 'preview-state': 'present', targets: 'shop', 'rollback-to': 'previous' }

const workflows = globSync('examples/*.yml').map((file) => [file, readFileSync(file, 'utf8')])

test.each([...workflows, ...SNIPPETS.filter(([, text]) => text.includes('/gitops-sync@'))])(
  '%s uses the action as action.yml defines it',
  (_, text) => {
    const steps = stepsIn(parse(text)).filter(({ uses }) => uses.includes('/gitops-sync@'))
    expect(steps).not.toEqual([])
    for (const step of steps) {
      expect(Object.keys(action.inputs)).toEqual(expect.arrayContaining(Object.keys(step.with)))
      expect(() =>
        parseInputs((name) =>
          step.with[name]?.toString().replace(/\$\{\{.*?\}\}/g, STAND_INS[name] ?? 'abc1234'),
        ),
      ).not.toThrow()
      for (const [, output] of text.matchAll(new RegExp(`steps\\.${step.id}\\.outputs\\.([\\w-]+)`, 'g')))
        expect(action.outputs).toHaveProperty([output])
    }
  },
)

test.each(SNIPPETS.filter(([, text]) => /^jobs:/m.test(text)))(
  '%s shows a workflow as examples/ has it',
  (_, text) => {
    expect(workflows.map(([, example]) => parse(example))).toContainEqual(parse(text))
  },
)

test.each(workflows.filter(([, text]) => JSON.stringify(parse(text).on).includes('pull_request')))(
  '%s skips the pull requests that get no secrets',
  (_, text) => {
    for (const job of Object.values(parse(text).jobs))
      expect(job.if).toMatch(
        /head\.repo\.full_name == github\.repository\s+&&\s+github\.actor != 'dependabot\[bot\]'/,
      )
  },
)
