import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { globSync } from 'tinyglobby'
import { ROOT } from '../runner.js'
import type { ServedKind } from './cluster-history.js'
import { parse, serialise, type Recording } from './format.js'

const FOLDER = join(ROOT, '__tests__/recordings')
const DISCOVERY = join(FOLDER, 'discovery.json')
const LONGEST_NAME = 90

/** `suite` is the name of the scenario's test file. */
export function nameFor(suite: string, title: string): string {
  const words =
    title
      .toLowerCase()
      .replace(/\[main\] |'/g, '')
      .match(/[a-z0-9]+/g) ?? []
  return `${suite}/${words.join('-').slice(0, LONGEST_NAME).replace(/-$/, '')}`
}

export function recordingNames(): string[] {
  return globSync('*/*.json', { cwd: FOLDER })
    .map((file) => file.replace(/\.json$/, ''))
    .sort()
}

export function hasRecording(name: string): boolean {
  return existsSync(join(FOLDER, `${name}.json`))
}

export function readRecording(name: string): Recording {
  return parse(readFileSync(join(FOLDER, `${name}.json`), 'utf8'))
}

export function writeRecording(name: string, recording: Recording): void {
  mkdirSync(dirname(join(FOLDER, name)), { recursive: true })
  writeFileSync(join(FOLDER, `${name}.json`), serialise(recording))
}

/** The kinds that the lab serves, which all recordings share. A scene's own CRDs are in its timeline. */
export function readDiscovery(): ServedKind[] {
  return existsSync(DISCOVERY) ? (JSON.parse(readFileSync(DISCOVERY, 'utf8')) as ServedKind[]) : []
}

export function extendDiscovery(kinds: ServedKind[]): void {
  const known = readDiscovery()
  const isNew = ({ group, version, plural }: ServedKind): boolean =>
    !group.endsWith('.example.com') &&
    !known.some((it) => it.group === group && it.version === version && it.plural === plural)
  // Stable, since a group's preferred version comes first.
  const all = [...known, ...kinds.filter(isNew)].sort((a, b) => a.group.localeCompare(b.group, 'en'))
  writeFileSync(DISCOVERY, `[\n${all.map((kind) => JSON.stringify(kind)).join(',\n')}\n]\n`)
}
