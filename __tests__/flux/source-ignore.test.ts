import { expect, test } from '@jest/globals'
import { writeFiles } from '../../lab/repository.js'
import { ignoredByFlux } from '../../src/render/source-ignore.js'
import { scratch } from '../support/git.js'

const FILES = [
  'README.md',
  'a.png',
  'clusters/dev/app.yaml',
  'clusters/prod/app.yaml',
  'clusters/prod/x/README.md',
]
const PROD = ['clusters/prod/app.yaml', 'clusters/prod/x/README.md']
const allBut = (...gone) => FILES.filter((file) => !gone.includes(file))

test.each([
  ['nothing is said', {}, undefined, allBut('a.png')],
  ['a file of comments keeps the defaults', { '.sourceignore': '# none\n\n' }, undefined, allBut('a.png')],
  ['a folder is brought back', { '.sourceignore': '/*\n!/clusters/prod/\n' }, undefined, PROD],
  ['the same from Windows', { '.sourceignore': '/*\r\n!/clusters/prod/  \r\n' }, undefined, PROD],
  ['the same in the spec', {}, '/*\n!/clusters/prod', PROD],
  ['a name counts at any depth', {}, '*.md', allBut('README.md', 'clusters/prod/x/README.md')],
  ['a slash anchors it', {}, '/README.md', allBut('README.md')],
  ['a last slash means a folder', {}, 'README.md/\ndev/', allBut('clusters/dev/app.yaml')],
  ['a nested file ends the defaults', { 'clusters/prod/.sourceignore': '*.md' }, undefined, allBut(PROD[1])],
  ['the spec has the last word', { '.sourceignore': '*.md' }, '!/README.md', allBut(PROD[1])],
])('%s', (_, lists, ignore, kept) => {
  const root = scratch.folder()
  writeFiles(root, lists)
  expect(allBut(...ignoredByFlux(ignore).among([...FILES, ...Object.keys(lists)], root))).toEqual(kept)
})
