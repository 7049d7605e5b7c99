import { describe, expect, test } from '@jest/globals'
import fc from 'fast-check'
import { parse } from 'yaml'
import { applyEdit, readValue, restore } from '../../src/edit/yaml-edit.js'
import { parsePlace, spellPlace } from '../../src/model/places.js'
import { parseDocuments } from '../../src/render/kubectl-yaml.js'

const RUNS = { seed: 17, numRuns: 150 }
const at = (path) => parsePlace(`f.yaml:${path}`)
const set = (text, path, value) => applyEdit(text, { place: at(path), value })

const tags = fc.oneof(
  fc.constantFrom(
    '1.10',
    '010',
    '1e3',
    '12e4567',
    '0x1f',
    'true',
    'No',
    'null',
    '2026-01-02',
    '1_000',
    '1.2.3',
  ),
  fc.stringMatching(/^\w[\w.-]{0,12}$/),
  fc.stringMatching(/^[0-9e]{7}$/),
)
const NEIGHBOURS = [
  [],
  ['# tag: old'],
  [''],
  ['K: old # é 😀'],
  ['K:   [ a,b ]   '],
  ['K:'],
  ['K: |', '  tag: old', '', '  more'],
  ['K: |+', '  kept', ''],
  ['K:', '- tag: old', '-   x'],
  ['K: "a', '  b"'],
  ['K: &K {tag: old}', 'K2: *K'],
]
const neighbours = fc.array(fc.constantFrom(...NEIGHBOURS), { minLength: 4, maxLength: 4 })
const layouts = fc.record({
  neighbours,
  eol: fc.constantFrom('\n', '\r\n', '\r'),
  start: fc.constantFrom('', '\ufeff', '---\n', '# head\n\n'),
  indent: fc.constantFrom('  ', '    ', ' '),
})

/** A file whose mapping `image` has the line, among neighbours that an edit must not touch. */
function fileWith(line, { neighbours, eol, start, indent }, end = '\n') {
  const [a, b, c, d] = neighbours.map((lines, index) => lines.map((it) => it.replaceAll('K', `k${index}`)))
  const inner = [...b, 'repository: shop', ...(line ? [line] : []), ...c].map((it) => it && indent + it)
  return (start + [...a, 'image:', ...inner, ...d].join('\n') + end).replaceAll('\n', eol)
}
const dataOf = (text) => parseDocuments(text, 'f.yaml')[0].value

describe('any layout', () => {
  const values = fc.record({
    before: fc.constantFrom('tag: ', 'tag:    ', 'tag: &pinned ', '"tag": ', 'tag: !!str '),
    quote: fc.constantFrom('', '"', "'"),
    after: fc.constantFrom('', '  ', ' # {"$imagepolicy": "a:b:tag"}'),
  })

  test("only the value's own bytes change, it stays text, and it can be put back", () => {
    const property = fc.property(layouts, values, tags, fc.boolean(), (layout, style, tag, endsLine) => {
      const { before, quote, after } = style
      const file = (source) => fileWith(before + source + after, layout, endsLine ? '\n' : '')
      const original = file(`${quote}old${quote}`)
      const edited = set(original, 'image.tag', tag)

      expect(quote ? [file(quote + tag + quote)] : [file(tag), file(`"${tag}"`)]).toContain(edited)
      expect(dataOf(edited).image.tag).toBe(tag)
      for (const version of ['1.1', '1.2'])
        expect(parse(edited.replace(/\r\n?/g, '\n'), { version }).image.tag).toBe(tag)
      expect(set(edited, 'image.tag', tag)).toBe(edited)
      expect(restore(edited, original, at('image.tag'))).toBe(original)
    })
    fc.assert(property, RUNS)
  })

  test('a missing key adds lines, changes none, and can be taken out again', () => {
    const additions = fc.constantFrom(
      ['image.tag', (data, tag) => (data.image.tag = tag)],
      ['web.image.tag', (data, tag) => (data.web = { image: { tag } })],
      ['images[name=a.io/b].newTag', (data, newTag) => (data.images = [{ name: 'a.io/b', newTag }])],
    )
    const property = fc.property(layouts, additions, tags, (layout, [path, add], tag) => {
      const original = fileWith(undefined, layout)
      const edited = set(original, path, tag)

      const expected = dataOf(original)
      add(expected, tag)
      expect(dataOf(edited)).toEqual(expected)
      const [old, now] = [original, edited].map((text) => text.split(layout.eol))
      const first = now.findIndex((line, index) => line !== old[index])
      expect(now.toSpliced(first, now.length - old.length)).toEqual(old)
      expect(now.join('')).not.toMatch(/[\r\n]/)
      expect(restore(edited, original, at(path))).toBe(original)
    })
    fc.assert(property, RUNS)
  })
})

test.each([
  ['a flow mapping', 'image: {tag: a, x: y}', 'image.tag', 'image: {tag: v2, x: y}'],
  ['a key in a flow mapping', 'image: { x: y }', 'image.tag', 'image: { x: y, tag: v2 }'],
  ['an empty mapping', 'image: {} # c\n', 'image.tag', 'image: {tag: v2} # c\n'],
  ['an empty list', 'images: []\n', 'images[name=a].newTag', 'images: [{name: a, newTag: v2}]\n'],
  ['an empty value', 'tag: # c\nx: y\n', 'tag', 'tag: v2 # c\nx: y\n'],
  ['an empty parent', 'image: # c\nx: y\n', 'image.tag', 'image: # c\n  tag: v2\nx: y\n'],
  ['a file of comments', '# none yet\n', 'image.tag', '# none yet\nimage:\n  tag: v2\n'],
  ['a file without a last line end', 'a: b', 'tag', 'a: b\ntag: v2'],
  ['JSON', '{\n  "image": {"x": 1}\n}\n', 'image.tag', '{\n  "image": {"x": 1, "tag": "v2"}\n}\n'],
  ['a folded value', 'tag: >-\n  a\nx: y\n', 'tag', 'tag: >-\n  v2\nx: y\n'],
  ['a number', 'tag: 1.10\n', 'tag', 'tag: v2\n'],
  ['an alias', 'v: &v a\ntag: *v\n', 'tag', 'v: &v v2\ntag: *v\n'],
  ['a merge', 'd: &d {tag: a}\nweb:\n  <<: *d\n', 'web.tag', 'd: &d {tag: v2}\nweb:\n  <<: *d\n'],
  ['a key with dots', 'a.b/c: x\n', '["a.b/c"]', 'a.b/c: v2\n'],
  [
    'an inline patch',
    'p:\n- patch: |\n    a:\n      tag: x\n  t: y\n',
    'p[0].patch.a.tag',
    'p:\n- patch: |\n    a:\n      tag: v2\n  t: y\n',
  ],
  [
    'a list that is not indented',
    'resources:\n- a\n',
    'images[name=a].newTag',
    'resources:\n- a\nimages:\n- name: a\n  newTag: v2\n',
  ],
  [
    'a further entry',
    'images:\n  - name: b\n    newTag: x\n# c\n',
    'images[name=a].newTag',
    'images:\n  - name: b\n    newTag: x\n  - name: a\n    newTag: v2\n# c\n',
  ],
  [
    'one of two documents',
    'kind: A\nmetadata: {name: a}\nt: x\n---\nkind: B\nmetadata: {name: b}\nt: x\n',
    'B/b:t',
    'kind: A\nmetadata: {name: a}\nt: x\n---\nkind: B\nmetadata: {name: b}\nt: v2\n',
  ],
])('%s', (_, original, path, edited) => {
  expect(set(original, path, 'v2')).toBe(edited)
  expect(restore(edited, original, at(path))).toBe(original)
})

test('a key is taken out, also from the line of its dash', () => {
  expect(set('i:\n- digest: x\n  name: a\n', 'i[name=a].digest', undefined)).toBe('i:\n- name: a\n')
  expect(set('i:\n- name: a\n  digest: x\nz: y\n', 'i[name=a].digest', undefined)).toBe(
    'i:\n- name: a\nz: y\n',
  )
})

test('putting a value back leaves what others have added since', () => {
  const original = 'resources: [a]\n'
  const both = set(set(original, 'images[name=a].newTag', 'v2'), 'images[name=b].newTag', 'v3')
  expect(restore(both, original, at('images[name=a].newTag'))).toBe(
    'resources: [a]\nimages:\n  - name: b\n    newTag: v3\n',
  )
})

test.each([
  ['image: {tag: a}', 'image', /f.yaml:image is not a single value/],
  ['image: shop', 'image.tag', /not a single value, nor a key that can be added/],
  ['a: [b', 'a', /f.yaml is not valid YAML/],
  ['kind: A\nmetadata: {name: a}\n', 'B/b:t', /nor a key that can be added/],
  [
    'kind: A\nmetadata: {name: a}\nt: x\n---\nkind: B\nmetadata: {name: b}\nt: x',
    't',
    /f.yaml:A\/a:t or f.yaml:B\/b:t/,
  ],
])('%j is not edited at %s', (text, path, message) => {
  expect(() => set(text, path, 'v2')).toThrow(message)
})

test('a tag is read as it is written', () => {
  expect(readValue('tag: 1.10', at('tag'))).toBe('1.10')
})

test.each(['a/b.yaml:image.tag', 'k.yaml:images[name=a.io:5000/b].newTag', 'a b.yaml:Job/ns/x:a[0]["b.c"]'])(
  'the place %s is spelt as it is read',
  (text) => expect(spellPlace(parsePlace(text))).toBe(text),
)

test('a place may be typed as for yq, and must stay in the repository', () => {
  expect(spellPlace(parsePlace('./a.yaml: .image.tag'))).toBe('a.yaml:image.tag')
  expect(() => parsePlace('a.yaml')).toThrow(/takes file:key.path/)
  expect(() => parsePlace('../a.yaml:tag')).toThrow(/from the repository's root/)
})
