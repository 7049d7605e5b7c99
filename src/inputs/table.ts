import { mapValues } from 'es-toolkit/object'
import { JUDGES, OPERATIONS, SUPPORTED, type Fit, type Inputs } from '../model/inputs.js'
import { parsePlace } from '../model/places.js'
import { byServer, parseAuthority, parseHeaders, parseServer, parseToken } from './argocd-server.js'
import { parseHealthRules } from './health-rules.js'
import * as parse from './parsers.js'
import { parseSelector } from './selector.js'
import { parseKind, parseResourcePattern, parseTarget } from './targets.js'
import * as values from './values.js'
import { parseWaves } from './waves.js'
import { parseAutoMerge, parseImageOrName, parseWriteBack } from './write-back.js'

export interface Input<T> {
  description: string
  default?: string
  parse: parse.Parser<T>
  /** Where it has a meaning. Absent: everywhere. */
  fits?: Fit
  /** Where one that is accepted everywhere has an effect. */
  matters?: Fit
}

const BY_NAME: Fit = { ...SUPPORTED, release: [] }
const DEPLOYS: Fit = {
  argo: ['sync', 'wait', 'rollback', 'promote', 'doctor'],
  release: ['apply', 'preview', 'promote'],
}
const CHECKS_REVISION: Fit = { argo: ['sync', 'wait', 'status', 'promote'], flux: JUDGES.flux }
const alsoAbort = (fit: Fit): Fit => mapValues(fit, (operations = []) => [...operations, 'abort' as const])
const alsoDiff = (fit: Fit): Fit => ({
  ...fit,
  argo: [...(fit.argo ?? []), 'diff'],
  flux: [...(fit.flux ?? []), 'diff'],
})
const RENDERS: Fit = { release: ['apply', 'diff', 'preview'] }
const READS_MANIFESTS: Fit = { release: ['apply', 'diff', 'preview', 'delete', 'doctor'] }
const READS_GIT: Fit = {
  argo: [...JUDGES.argo, 'diff', 'doctor'],
  flux: [...JUDGES.flux, 'diff'],
  release: ['preview'],
}
const ARGO_SYNC: Fit = { argo: ['sync'] }
const STARTS_OPERATION: Fit = { argo: ['sync', 'rollback'] }

const flag = (description: string, fits?: Fit, byDefault = false): Input<boolean> => ({
  description,
  default: String(byDefault),
  parse: parse.boolean,
  fits,
})

export const parseOperation = parse.choice(OPERATIONS, { reconcile: 'sync' })

type Table = { [Key in keyof Required<Inputs>]: Input<Inputs[Key]> }

const CONNECTION = {
  kubeconfig: {
    description:
      "The kubeconfig: its contents, base64 of them, or a path. `auto`: `KUBECONFIG`, `~/.kube/config`, then the pod's service account.",
    default: 'auto',
    parse: parse.unlessAuto,
  },
  context: {
    description:
      'The kubeconfig context, or a list or glob of places. The selector, and each target that names no place, apply in each. `auto`: the current context, or every named `argocd-server`.',
    default: 'auto',
    parse: parse.unlessAuto,
  },
  oidcAudience: {
    description:
      "Authenticate with GitHub's OIDC token for this audience. The kubeconfig then needs only server and CA.",
    parse: parse.text,
  },
} satisfies Partial<Table>

const ARGOCD_SERVER = {
  argocdServer: {
    description:
      "Reach Applications through Argo CD's server, with no need for a kubeconfig: a host, or a URL with any path prefix. For several servers, one `name=URL` on each line.",
    parse: byServer(parseServer),
  },
  argocdToken: {
    description:
      "An account's or a project role's token. For several servers, one `name=token` on each line. Unset: `ARGOCD_AUTH_TOKEN`.",
    parse: byServer(parseToken),
  },
  argocdDexConnector: {
    description:
      "In place of a token: the id of the Dex connector that exchanges GitHub's OIDC token for one.",
    parse: parse.text,
  },
  argocdCa: {
    description: "The server's certificate authority: PEM, base64 of it, or a path.",
    parse: parse.optional(parseAuthority),
  },
  argocdInsecure: flag("Do not verify the server's certificate."),
  argocdHeaders: {
    description:
      'One `Name: value` on each line, for a proxy in front of the server. For several servers, `server=Name: value`. The values are kept secret.',
    parse: byServer(parseHeaders),
  },
} satisfies Partial<Table>

const TARGETS = {
  operation: {
    description: `One of ${OPERATIONS.map((name) => `\`${name}\``).join(', ')}. \`reconcile\` means \`sync\`.`,
    default: 'sync',
    parse: parseOperation,
  },
  targets: {
    description:
      'What to act on: `name`, `namespace/name`, `kind/name` or `kind/namespace/name`. A first part that is a known kind is read as one. Add `@place` for another context or a named Argo CD server.',
    parse: parse.list(parseTarget),
    fits: BY_NAME,
  },
  selector: {
    description: 'Find the targets by their labels, among objects of `kind` in `namespace`.',
    parse: parse.optional(parseSelector),
    fits: BY_NAME,
  },
  fromRepository: {
    description:
      'Target every object of `kind` that deploys from this repository (`true`) or from a URL, in any namespace unless `namespace` is set. `selector` narrows them.',
    parse: values.parseRepository,
    fits: { ...BY_NAME, workload: [] },
  },
  ifNoTargets: {
    description: 'What to do when there are no targets: `fail` or `succeed`.',
    default: 'fail',
    parse: parse.choice(['fail', 'succeed']),
    fits: BY_NAME,
  },
  kind: {
    description: 'The kind of targets that name none.',
    default: 'application',
    parse: parseKind,
    fits: BY_NAME,
  },
  namespace: {
    description:
      "The namespace of targets and manifests that name none. Unset: `argocd` for Applications, `flux-system` for Flux, else the context's. `*` lets `selector` look in all. For a preview, a template for its name.",
    parse: parse.text,
  },
} satisfies Partial<Table>

const REVISION = {
  revision: {
    description:
      'The commit, tag, chart version or OCI digest that must end up live, or `source=revision` lines. `auto`: the tip that the controller finds now, or for `diff` the merge of the pull request.',
    default: 'auto',
    parse: values.parseRevisions,
    fits: alsoAbort(alsoDiff(CHECKS_REVISION)),
  },
  revisionMatch: {
    description:
      '`contains` accepts a later commit that contains `revision`; `exact` does not. `promote` and `abort` act only at the exact one.',
    default: 'contains',
    parse: parse.choice(['contains', 'exact']),
    fits: { ...alsoAbort(CHECKS_REVISION), release: ['preview'] },
  },
  sourceToken: {
    description: "A token for a config repository that the job's token cannot reach. Unset: `github-token`.",
    parse: parse.text,
    matters: READS_GIT,
  },
  sourceHost: {
    description: 'The only Git host that is sent `source-token`, as a name or a URL. Unset: this GitHub.',
    parse: parse.optional(parse.origin),
    matters: READS_GIT,
  },
} satisfies Partial<Table>

const VERDICT = {
  wait: {
    description:
      'What the step must prove: `healthy`, `paused` (healthy, but a Rollout may stand at a planned pause), `applied` or `none`.',
    default: 'healthy',
    parse: parse.choice(['healthy', 'paused', 'applied', 'none']),
    fits: { ...JUDGES, argo: [...JUDGES.argo, 'delete'], flux: [...JUDGES.flux, 'delete'] },
  },
  timeout: {
    description: 'One deadline for the whole step. A rollback after failure gets as long again.',
    default: '10m',
    parse: parse.duration({ least: '1s', most: '5d' }),
  },
  grace: {
    description: 'How long a failure that may heal, such as a crash loop, must last before the step is red.',
    default: '60s',
    parse: parse.duration({ least: '0s', most: '5d' }),
    matters: JUDGES,
  },
  soak: {
    description:
      'How long new pods must stay ready, without a restart. `auto`: 10 s from its start for a container with no readiness probe, else none. `0` is off.',
    default: 'auto',
    parse: values.parseSoak,
    fits: mapValues(JUDGES, (operations) => operations.filter((operation) => operation !== 'status')),
  },
  healthRules: {
    description:
      "YAML or a file's path: a list of `apiVersion`, `kind` and the CEL expressions `inProgress`, `failed` and `current`, as in Flux's `healthCheckExprs`.",
    parse: parseHealthRules,
    fits: JUDGES,
  },
  verify: {
    description:
      'A smoke test in bash, run when the targets of each wave are healthy. It gets `DEPLOY_URL`, `DEPLOY_NAMESPACE`, `DEPLOY_REVISION`, `DEPLOY_TARGETS` and `DEPLOY_REPORT_FILE`.',
    parse: values.parseScript,
    fits: JUDGES,
  },
  recursive: flag(
    'Also wait for child Applications, Kustomizations and HelmReleases.',
    alsoAbort(alsoDiff(JUDGES)),
    true,
  ),
  resources: {
    description: 'Act only on these resources: `Kind/[namespace/]name` or `group:Kind:name`, with globs.',
    parse: parse.list(parseResourcePattern),
    fits: alsoAbort({
      argo: ['sync', 'wait', 'status', 'promote'],
      flux: ['wait', 'status', 'promote'],
      release: ['apply', 'diff', 'status', 'promote'],
    }),
  },
  ignoreResources: {
    description: 'Leave these resources and children out of the verdict. Written like `resources`.',
    parse: parse.list(parseResourcePattern),
    fits: alsoAbort(alsoDiff(JUDGES)),
  },
  expectImages: {
    description:
      'Check that these images (`name:tag` or `name@digest`) run healthy in the targets, and no other tag of them. For `promote` and `abort`, the version to act on.',
    parse: parse.list(values.parseExpectedImage),
    fits: alsoAbort(JUDGES),
  },
  logs: {
    description:
      "Show a failing container's log: `true`, `false`, or `auto`, which shows it only if the step can read, and so hide, every Secret that its pod uses.",
    default: 'auto',
    parse: parse.switchOrAuto,
    matters: JUDGES,
  },
} satisfies Partial<Table>

const CHANGES = {
  onConflict: {
    description: 'When another Argo CD operation is running: `wait`, `terminate` or `fail`.',
    default: 'wait',
    parse: parse.choice(['wait', 'terminate', 'fail']),
    fits: STARTS_OPERATION,
  },
  onCancel: {
    description:
      'Whether to `leave` or `terminate` a sync or hook that is still running when the step is cancelled, times out or fails.',
    default: 'leave',
    parse: parse.choice(['leave', 'terminate']),
    fits: { ...STARTS_OPERATION, release: ['apply', 'preview'] },
  },
  prune: flag('Delete resources that left Git or the manifests.', {
    argo: ['sync', 'rollback', 'diff'],
    ...RENDERS,
  }),
  dryRun: flag('Validate and report, but change nothing.', {
    ...STARTS_OPERATION,
    release: ['apply', 'delete', 'sweep'],
  }),
  force: flag(
    'Replace objects that cannot be patched. For a HelmRelease, upgrade even if nothing changed. With `promote`, skip all remaining steps.',
    {
      argo: ['sync', 'rollback', 'promote'],
      flux: ['sync', 'promote'],
      workload: ['promote'],
      release: ['apply', 'diff', 'preview', 'promote'],
    },
  ),
  reset: flag("Try again: retry an aborted Rollout, and reset a HelmRelease's failure counts.", {
    ...ARGO_SYNC,
    flux: ['sync'],
    release: ['apply'],
  }),
  skipHooks: flag('Run no hooks.', { ...ARGO_SYNC, release: ['apply', 'diff', 'preview', 'delete'] }),
  rollbackOnFailure: {
    description:
      '`true` undoes the deploy of each target that fails. `all` undoes the others too, last wave first. The step stays red. Under auto-sync or Flux, it needs `write-back`.',
    default: 'false',
    parse: values.parseUndoing,
    fits: ARGO_SYNC,
  },
  waves: {
    description:
      "YAML or a file's path: a list of `targets`, `selector`, `size`, `bake` and `tolerate`. Each wave starts once those before it are proved.",
    parse: parseWaves,
    fits: { argo: ['sync'], flux: ['sync', 'resume'] },
  },
  onlyChanged: flag('Skip each target that the revision does not change. In doubt, the target is synced.', {
    argo: ['sync'],
    flux: ['sync'],
  }),
  images: {
    description:
      "The images to deploy, as `[old=]name:tag` or `[old=]name@digest`. Each must match one in use. Without `write-back`, they stay in an Application's spec and outrank Git. With `images-from`, the names of those to promote.",
    parse: parse.list(parseImageOrName),
    fits: { ...ARGO_SYNC, ...READS_MANIFESTS },
  },
  reason: {
    description: 'Why `suspend` freezes the targets. It is shown wherever the suspension blocks a step.',
    parse: values.parseReason,
    fits: { argo: ['suspend'], flux: ['suspend'] },
  },
  cascade: {
    description: 'How `delete` treats resources: `foreground`, `background` or `orphan`.',
    default: 'foreground',
    parse: parse.choice(['foreground', 'background', 'orphan']),
    fits: { argo: ['delete'], flux: ['delete'], release: ['delete'] },
  },
} satisfies Partial<Table>

const WRITES_BACK: Fit = { argo: ['sync', 'rollback'], flux: ['sync'] }
const COMMITS_IMAGES: Fit = { argo: ['sync'], flux: ['sync'] }

const WRITE_BACK = {
  writeBack: {
    description:
      'Write `images` to Git by `commit` or `pull-request`, and prove that commit. `dry-run`, `rollback-on-failure` and `rollback` then work on Git.',
    default: 'off',
    parse: parseWriteBack,
    fits: WRITES_BACK,
    matters: { ...WRITES_BACK, argo: ['sync', 'rollback', 'doctor'] },
  },
  imagesFrom: {
    description:
      'A target whose live, healthy images are the ones to deploy. `target@place` for one in another context or on a named Argo CD server.',
    parse: parse.optional(parseTarget),
    fits: COMMITS_IMAGES,
  },
  healthyFor: {
    description:
      "How long the target of `images-from` must have been healthy on its images, by the cluster's timestamps. If it has not, the step is `blocked` at once.",
    parse: parse.optional(parse.duration({ least: '1s', most: '365d' })),
    fits: COMMITS_IMAGES,
  },
  writeTo: {
    description:
      'Where to write the image, as `file:key.path` lines. The step then accepts whatever else that edit changes.',
    parse: (text) => parse.lines(text).map(parsePlace),
    fits: WRITES_BACK,
  },
  commitMessage: {
    description: "The first line of the commit's message. Unset: one that names the image and the targets.",
    parse: parse.text,
    fits: WRITES_BACK,
  },
  signCommits: flag("Make the commits of `write-back` through GitHub's API, which signs them.", WRITES_BACK),
  autoMerge: {
    description:
      'Merge the pull request of `write-back` once its checks and reviews allow: `squash`, `merge` or `rebase`.',
    default: 'off',
    parse: parseAutoMerge,
    fits: WRITES_BACK,
  },
} satisfies Partial<Table>

const ARGO = {
  syncOptions: {
    description: "Argo CD sync options, merged with the Application's by key.",
    parse: values.parseSyncOptions,
    fits: STARTS_OPERATION,
  },
  retryLimit: {
    description:
      "How many retries of a failed sync to wait for. For a sync that the step starts, it replaces the Application's limit. Negative: no limit.",
    parse: parse.integer,
    fits: { argo: ['sync', 'wait'] },
  },
  hardRefresh: flag("Bypass Argo CD's manifest cache.", { argo: ['sync', 'wait', 'refresh'] }),
  parameters: {
    description:
      "Helm parameters to set in an Application's spec, as `name=value` lines. They stay there, and outrank Git.",
    parse: parse.assignments,
    fits: ARGO_SYNC,
  },
  unset: {
    description:
      'Overrides to remove from the Application: `image NAME` or `parameter NAME` on each line, or `all`.',
    parse: values.parseUnset,
    fits: ARGO_SYNC,
  },
  rollbackTo: {
    description:
      '`previous`; `last-good`, which skips those that a step saw fail; `id:N` from the history; or a revision. With `write-back`: an image to go back to, or the commit of a deploy to undo.',
    default: 'previous',
    parse: values.parseRollbackTarget,
    fits: { argo: ['rollback'] },
  },
} satisfies Partial<Table>

const FLUX = {
  withSource: flag("Fetch a Flux object's sources first.", { flux: ['sync', 'wait', 'resume'] }, true),
} satisfies Partial<Table>

const MANIFESTS = {
  manifests: {
    description:
      'Files, folders and globs of YAML or JSON, or a folder with a kustomization or a Helm chart. `delete` takes its hooks from them.',
    parse: values.parsePaths,
    fits: READS_MANIFESTS,
  },
  values: {
    description: 'For a Helm chart in `manifests`: YAML, or paths of values files, later ones winning.',
    parse: values.parseValues,
    fits: READS_MANIFESTS,
  },
  release: {
    description:
      "The name under which manifests are tracked. Required, except that a preview's is `preview`.",
    parse: parse.optional(parse.dnsLabel),
    fits: { release: SUPPORTED.release },
  },
  variables: {
    description: 'One `NAME=value` on each line, for `${NAME}` inside the strings of manifests.',
    parse: values.parseVariables,
    fits: READS_MANIFESTS,
  },
  createNamespace: flag('Create `namespace` if it is missing.', { release: ['apply', 'diff'] }),
  restrictNamespace: flag('Refuse manifests outside `namespace`.', { release: ['apply', 'diff'] }),
  takeOwnership: flag('Take over objects of another release, Argo CD, Flux or Helm.', {
    release: ['apply', 'diff'],
  }),
  pruneKinds: {
    description: 'Lets `prune` and `delete` remove `Namespace` or `PersistentVolumeClaim` objects.',
    parse: values.parsePruneKinds,
    fits: {
      argo: ['sync', 'rollback', 'delete'],
      flux: ['delete'],
      release: ['apply', 'diff', 'preview', 'delete'],
    },
  },
} satisfies Partial<Table>

const GITHUB = {
  pullRequest: {
    description: "The number of the pull request that a preview or `comment` is for. Unset: the event's.",
    parse: parse.optional(values.parsePullRequest),
  },
  comment: {
    description: 'Keep one pull request comment up to date: `true`, or a name for it.',
    default: 'false',
    parse: parse.switchOrName,
  },
  check: {
    description: 'Report as a check run: `true`, or its name.',
    default: 'false',
    parse: parse.switchOrName,
  },
  commitStatus: {
    description: 'Report as a commit status: `true`, or its name.',
    default: 'false',
    parse: parse.switchOrName,
  },
  commentDetails: flag(
    "Put logs, and the diffs of `manifests`, in comments and checks, which bypass the runner's masking.",
  ),
  githubEnvironment: {
    description: 'Record a GitHub Deployment in this environment.',
    parse: parse.text,
    matters: DEPLOYS,
  },
  environmentUrl: {
    description:
      "The URL to report. Unset: that of the Ingress, HTTPRoute or LoadBalancer Service. A preview's is a template.",
    parse: parse.optional(parse.url),
    matters: JUDGES,
  },
  githubToken: { description: "The token for GitHub's API. Unset: the job's token.", parse: parse.text },
} satisfies Partial<Table>

const PREVIEWS = {
  previewState: {
    description: '`present` or `absent`. Unset: absent when the event closes the pull request, else present.',
    parse: parse.optional(parse.choice(['present', 'absent'])),
    fits: { release: ['preview'] },
  },
  ttl: {
    description:
      '`sweep` also removes previews last deployed longer ago than this, such as `7d`. A bare number is seconds.',
    parse: parse.optional(parse.duration({ least: '1s', most: '3650d' })),
    fits: { release: ['sweep'] },
  },
} satisfies Partial<Table>

/** The one table of inputs. action.yml, the command's help and docs/reference/inputs.md are made from it, in this order. */
const GROUPS = {
  Targets: TARGETS,
  Revision: REVISION,
  Verdict: VERDICT,
  Changes: CHANGES,
  'Deploy by commit': WRITE_BACK,
  'Argo CD': ARGO,
  Flux: FLUX,
  Manifests: MANIFESTS,
  Previews: PREVIEWS,
  'Reports on GitHub': GITHUB,
  Connection: CONNECTION,
  "Argo CD's server": ARGOCD_SERVER,
}

type KeysOf<Group> = Group extends object ? keyof Group : never
type Unlisted = Exclude<keyof Inputs, KeysOf<(typeof GROUPS)[keyof typeof GROUPS]>>

// Does not compile while a field of Inputs is in no group.
export const INPUT_GROUPS = Object.entries(
  GROUPS satisfies Record<keyof typeof GROUPS, object> & Record<Unlisted, never>,
).map(([title, group]) => ({
  title,
  inputs: Object.entries<Input<unknown>>(group).map(([key, input]) => ({
    ...input,
    key: key as keyof Inputs,
    name: key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`),
  })),
}))

export const INPUT_LIST = INPUT_GROUPS.flatMap(({ inputs }) => inputs)
