import { causeIn } from '../../base/tool-errors.js'

/** Each layer of Argo CD puts its own words ahead of an error. */
const WRAPPERS =
  /(?:ComparisonError: |Failed to load target state: |failed to generate manifests? for source 1 of 1: |rpc error: code = \w+ desc = |error generating manifests?: |error sending manifest generation request: |Manifest generation error \(cached\): |failed to execute helm template command: |failed running helm: )/g
const OF_SOURCE = /^(?:failed to generate manifests? for (source \d+ of \d+): )?/
const COMMAND = /^`(kustomize|helm) (\w+) (?:<path to cached source>\/?(\S*))?[^]*?` failed exit status \d+: /

const JOBS: Record<string, string> = {
  build: 'build',
  dependency: 'fetch the dependencies of',
  pull: 'fetch',
}

/** Argo CD's message without its wrappers. A renderer's error in it loses what it quotes of the source. */
export function plainMessage(message: string): string {
  if (
    !/failed to generate manifest|error generating manifest|Manifest generation error|` failed exit status/.test(
      message,
    )
  )
    return message
  const bare = message.replace(WRAPPERS, '')
  const [opening = '', source = 'its source'] = OF_SOURCE.exec(bare) ?? []
  const rest = bare.slice(opening.length)
  const [command = '', program = 'Argo CD', verb = '', path] = COMMAND.exec(rest) ?? []
  const job = JOBS[verb] ?? 'render'
  return `${program} could not ${job} ${path || source}: ${causeIn(rest.slice(command.length))}`
}
