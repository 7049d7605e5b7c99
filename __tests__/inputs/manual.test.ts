import { expect, test } from '@jest/globals'
import { existsSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { globSync } from 'tinyglobby'
import { parse } from 'yaml'
import { PAGES, SNIPPETS } from '../support/manual.js'

const read = (file) => readFileSync(file, 'utf8')
const source = globSync('src/**/*.ts').map(read).join('\n')
const anchorsOf = (page) =>
  [...page.matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )

test.each(PAGES)('the links of %s lead somewhere', (file, page) => {
  const broken = [...page.matchAll(/\]\((?!\w+:)([^)#]*)#?([^)]*)\)/g)].filter(([, path, anchor]) => {
    const target = path ? join(dirname(file), path) : file
    return !existsSync(target) || (anchor && !anchorsOf(read(target)).includes(anchor))
  })
  expect(broken.map(([link]) => link)).toEqual([])
})

test('the pages that messages name exist', () => {
  const named = source.match(/docs\/[\w/-]+\.md/g)
  expect(named.filter((file) => !existsSync(file))).toEqual([])
})

test('troubleshooting quotes words that the action says', () => {
  const quoted = [...read('docs/troubleshooting.md').matchAll(/^\| `(.*?)` /gm)].map(([, words]) => words)
  expect(quoted.length).toBeGreaterThan(20)
  expect(quoted.filter((words) => !source.includes(words))).toEqual([])
})

test('a snippet that is neither a step nor an object names only inputs', () => {
  const values = SNIPPETS.map(([, text]) => parse(text))
  const fragments = values.filter((it) => !Array.isArray(it) && !(it.kind || it.jobs || it.data || it.steps))
  const inputs = Object.keys(parse(read('action.yml')).inputs)
  expect(fragments.flatMap(Object.keys).filter((name) => !inputs.includes(name))).toEqual([])
})
