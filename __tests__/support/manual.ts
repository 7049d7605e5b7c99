import { readFileSync } from 'node:fs'
import { globSync } from 'tinyglobby'
import { parse, stringify } from 'yaml'

export const PAGES = globSync(['*.md', 'docs/**/*.md']).map((file) => [file, readFileSync(file, 'utf8')])

export const SNIPPETS = PAGES.flatMap(([file, page]) =>
  [...page.matchAll(/```yaml\n([^]*?)```/g)].map(([, text]) => [file, text]),
)

export const stepsIn = (value) =>
  value?.uses ? [value] : value && typeof value === 'object' ? Object.values(value).flatMap(stepsIn) : []

/** Each snippet that uses the action, with a workflow around it if it is only steps. */
export const SNIPPET_WORKFLOWS = SNIPPETS.filter(([, text]) => text.includes('/gitops-sync@')).map(
  ([, text]) => {
    const value = parse(text)
    if (value.jobs) return text
    const jobs = { job: { 'runs-on': 'ubuntu-latest', ...(Array.isArray(value) ? { steps: value } : value) } }
    return stringify({ on: 'push', jobs })
  },
)
