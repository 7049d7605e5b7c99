import { mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { BrokenSource, Unrenderable } from './errors.js'
import { failedWith } from './programs.js'
import type { RenderTools } from './tools.js'
import { documentsIn } from './tree.js'

const ACTION = /\{\{(?:"(?:\\.|[^"\\])*"|`[^`]*`|[^])*?\}\}/g
const WORD =
  /"(?:\\.|[^"\\])*"|`[^`]*`|\/\*[^]*?\*\/|(?<![\w).])(?:(\$\w*)?((?:\.[A-Za-z_]\w*)+)|\$\w*|[A-Za-z]\w*)/g
/** Helm has these, and Argo CD does not. */
const HELMS_OWN = /^(include|tpl|required|lookup|toToml|fromToml|fromJsonArray|toYamlPretty|define)$/
const NO_KEY = 'no entry for key'
const NORMALIZE =
  '{{ define "normalize" }}{{ regexReplaceAll "^[-.]+|[-.]+$" (regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253) "" }}{{ end }}'

/**
 * Runs each of an ApplicationSet's Go templates on each set of parameters. Helm does it, since it has the same
 * template engine and the same Sprig functions. `isStrict` stands for the option `missingkey=error`.
 */
export async function runGoTemplates(
  tools: RenderTools,
  texts: readonly string[],
  parameters: readonly object[],
  isStrict: boolean,
): Promise<string[][]> {
  const definitions = texts.map((text, index) => `{{ define "${index}" }}${forHelm(text, isStrict)}{{ end }}`)
  // A function such as `set` changes its argument, so each template gets a copy.
  const calls = texts.map((_, index) => `(include "${index}" (deepCopy .))`)
  const chart = tools.scratch.folder()
  mkdirSync(join(chart, 'templates'))
  const files = {
    'Chart.yaml': 'apiVersion: v2\nname: set\nversion: 1.0.0\n',
    'parameters.json': JSON.stringify({ all: parameters }),
    'templates/_texts.tpl': [NORMALIZE, ...definitions].join('\n'),
    'templates/filled.yaml': `filled:\n{{- range (.Files.Get "parameters.json" | fromJson).all }}\n- {{ list ${calls.join(' ')} | toJson }}\n{{- end }}\n`,
  }
  for (const [name, text] of Object.entries(files)) writeFileSync(join(chart, name), text)
  const printed = await tools
    .programs()
    .run('helm', ['template', '--', 'set', chart], "fill in the set's template")
    .catch((error: unknown) => {
      if (!(error instanceof BrokenSource) || failedWith(error, new RegExp(NO_KEY))) throw error
      // Argo CD has a few functions more, and passes over a missing key where Helm does not.
      throw new Unrenderable(error.message)
    })
  const [{ filled }] = documentsIn(printed, "the set's template") as [{ filled: string[][] }]
  if (filled.flat().some((text) => text.includes('<no value>')))
    throw new Unrenderable('its template uses a key that has no value')
  return filled
}

function forHelm(text: string, isStrict: boolean): string {
  const rewrite = (word: string, variable?: string, path?: string): string => {
    if (HELMS_OWN.test(word)) throw new Unrenderable(`its template calls ${word}`)
    if (word === 'normalize') return 'include "normalize"'
    if (!path || !isStrict) return word
    const keys = path.slice(1).split('.')
    const checks = keys.map((key, depth) => {
      const map = [variable ?? '', ...keys.slice(0, depth)].join('.') || '.'
      return `(or (hasKey ${map} "${key}") (fail "${NO_KEY} ${key}"))`
    })
    return `(and ${checks.join(' ')} ${word})`
  }
  return text.replace(ACTION, (action) => action.replace(WORD, rewrite))
}
