import wrapAnsi from 'wrap-ansi'
import { INPUT_GROUPS, INPUT_LIST, type Input } from '../../inputs/table.js'
import { OPERATIONS, type Operation } from '../../model/inputs.js'
import { FORMATS, SHORT_FLAGS, SWITCHES } from './flags.js'

type Entry = [term: string, meaning: string]

const ABOUT: Record<Operation, [summary: string, ...examples: string[]]> = {
  sync: [
    'Deploy through Argo CD or Flux, and prove that it is healthy',
    'sync shop --revision "$(git rev-parse HEAD)"',
    'sync kustomization/apps',
    'sync -l team=payments --prune',
  ],
  wait: [
    'Wait until a revision or workload is healthy',
    'wait shop --revision v1.4.0',
    'wait deployment/web -n shop',
  ],
  status: [
    'Judge what is live now. With no target, list what is there',
    'status',
    'status shop',
    'status -A -l team=payments -o json',
  ],
  refresh: ['Have the controller fetch its sources again', 'refresh shop --hard-refresh'],
  rollback: [
    'Return an Application to an earlier revision',
    'rollback shop',
    'rollback shop --rollback-to id:3',
  ],
  terminate: ["End an Application's running operation", 'terminate shop'],
  suspend: ['Stop a controller from deploying', 'suspend shop helmrelease/prod/api'],
  resume: ['Let it deploy again', 'resume shop'],
  promote: [
    'Take paused Rollouts past their pause, and prove that they are healthy',
    'promote shop --expect-images ghcr.io/acme/shop:1.10',
    'promote rollout/web -n shop --force',
  ],
  abort: ['Abort Rollouts, and prove that the stable version serves', 'abort shop'],
  delete: [
    'Delete targets or a release, and wait until they are gone',
    'delete shop',
    'delete --release shop -n shop',
  ],
  apply: [
    'Deploy manifests as a release, and prove that it is healthy',
    'apply -f deploy/ --release shop -n shop --prune',
    'apply -f - --release shop < manifests.yaml',
  ],
  diff: [
    'Show what a deploy would change',
    'diff shop-prod --revision my-branch',
    'diff -f deploy/ --release shop -n shop',
  ],
  preview: [
    "Deploy or remove a pull request's preview, in a GitHub job",
    'preview -f deploy/preview/ --comment',
  ],
  sweep: ['Remove the previews of closed pull requests', 'sweep --ttl 14d --dry-run'],
  doctor: [
    'Check a set-up, and print the permissions that it lacks',
    'doctor shop kustomization/apps',
    'doctor -f deploy/ --release shop -n shop',
  ],
}

const OUTPUT: Entry = [
  '-o, --output <format>',
  `One of ${FORMATS.join(', ')}. wide lists every resource of a fleet. --json is -o json.`,
]
const ALL_NAMESPACES: Entry = ['-A, --all-namespaces', 'Select targets in every namespace.']
/** These are arguments, though their flags work too. */
const POSITIONAL = ['operation', 'targets']

export function overview(width: number): string {
  return page([
    'Deploy to Kubernetes through Argo CD, Flux or plain manifests.',
    'Usage: gitops-sync <operation> [target...] [flags]',
    section(
      'Operations',
      OPERATIONS.map((name) => [name, ABOUT[name][0]]),
      width,
    ),
    section(
      'Flags',
      [
        ['-h, --help', "After an operation, that operation's flags and examples."],
        ['    --version', 'Print the version.'],
        OUTPUT,
      ],
      width,
    ),
    wrapAnsi(
      'Only the result "succeeded" exits 0. Progress and warnings go to standard error. Repeat a flag to give it several values. GitHub is asked with GITHUB_TOKEN.',
      width,
    ),
  ])
}

export function helpFor(operation: Operation, width: number): string {
  const [summary, ...examples] = ABOUT[operation]
  const applies = ({ fits, matters = fits }: Input<unknown>): boolean =>
    !matters || Object.values(matters).some((operations) => operations.includes(operation))
  const targets = INPUT_LIST.find((it) => it.name === 'targets' && applies(it))
  const groups = INPUT_GROUPS.map(({ title, inputs }) => {
    const shown = inputs.filter((input) => applies(input) && !POSITIONAL.includes(input.name))
    const entries = shown.flatMap((it) =>
      it.name === 'selector' ? [entryOf(it), ALL_NAMESPACES] : [entryOf(it)],
    )
    return section(title, entries, width)
  })
  return page([
    `${summary}.`,
    `Usage: gitops-sync ${operation}${targets ? ' [target...]' : ''} [flags]`,
    targets && wrapAnsi(`A target is ${plain(targets.description)}`, width),
    ['Examples:', ...examples.map((example) => `  gitops-sync ${example}`)].join('\n'),
    ...groups,
    section('Output', [OUTPUT], width),
  ])
}

function entryOf({ name, description, default: byDefault }: Input<unknown> & { name: string }): Entry {
  const flag = `${SHORT_FLAGS[name] ? `-${SHORT_FLAGS[name]},` : '   '} --${name}`
  if (SWITCHES.includes(name))
    return [flag, plain(description) + (byDefault === 'true' ? ` On, unless --${name}=false.` : '')]
  return [`${flag} <value>`, plain(description) + (byDefault ? ` Default: ${byDefault}.` : '')]
}

/** `wait` is also an operation, and a value. */
const FLAG_NAMES = new Set(INPUT_LIST.map(({ name }) => name).filter((name) => name !== 'wait'))

/** Markdown's code spans as a terminal shows them, with inputs as flags. */
function plain(description: string): string {
  return description.replace(/`([^`]*)`/g, (_, text: string) => (FLAG_NAMES.has(text) ? `--${text}` : text))
}

function section(title: string, entries: Entry[], width: number): string | undefined {
  if (entries.length === 0) return undefined
  const indent = Math.max(...entries.map(([term]) => term.length)) + 4
  const lines = entries.map(
    ([term, meaning]) =>
      `  ${term}`.padEnd(indent) +
      wrapAnsi(meaning, Math.max(30, width - indent)).replaceAll('\n', `\n${' '.repeat(indent)}`),
  )
  return [`${title}:`, ...lines].join('\n')
}

function page(blocks: (string | undefined)[]): string {
  return blocks.filter(Boolean).join('\n\n')
}
