# Made from src/inputs/table.ts by "npm run generate".
name: GitOps Sync
description: Deploy through Argo CD, Flux or plain manifests. Green means live and healthy; red comes early and says why.
branding:
  icon: refresh-cw
  color: green
inputs:
  # Targets
  operation:
    description: One of `sync`, `wait`, `status`, `refresh`, `rollback`, `terminate`, `suspend`, `resume`, `promote`, `abort`, `delete`, `apply`, `diff`, `preview`, `sweep`, `doctor`. `reconcile` means `sync`.
    default: sync
  targets:
    description: 'What to act on: `name`, `namespace/name`, `kind/name` or `kind/namespace/name`. A first part that is a known kind is read as one. Add `@place` for another context or a named Argo CD server.'
  selector:
    description: Find the targets by their labels, among objects of `kind` in `namespace`.
  from-repository:
    description: Target every object of `kind` that deploys from this repository (`true`) or from a URL, in any namespace unless `namespace` is set. `selector` narrows them.
  if-no-targets:
    description: 'What to do when there are no targets: `fail` or `succeed`.'
    default: fail
  kind:
    description: The kind of targets that name none.
    default: application
  namespace:
    description: "The namespace of targets and manifests that name none. Unset: `argocd` for Applications, `flux-system` for Flux, else the context's. `*` lets `selector` look in all. For a preview, a template for its name."

  # Revision
  revision:
    description: 'The commit, tag, chart version or OCI digest that must end up live, or `source=revision` lines. `auto`: the tip that the controller finds now, or for `diff` the merge of the pull request.'
    default: auto
  revision-match:
    description: '`contains` accepts a later commit that contains `revision`; `exact` does not. `promote` and `abort` act only at the exact one.'
    default: contains
  source-token:
    description: "A token for a config repository that the job's token cannot reach. Unset: `github-token`."
  source-host:
    description: 'The only Git host that is sent `source-token`, as a name or a URL. Unset: this GitHub.'

  # Verdict
  wait:
    description: 'What the step must prove: `healthy`, `paused` (healthy, but a Rollout may stand at a planned pause), `applied` or `none`.'
    default: healthy
  timeout:
    description: One deadline for the whole step. A rollback after failure gets as long again.
    default: 10m
  grace:
    description: How long a failure that may heal, such as a crash loop, must last before the step is red.
    default: 60s
  soak:
    description: 'How long new pods must stay ready, without a restart. `auto`: 10 s from its start for a container with no readiness probe, else none. `0` is off.'
    default: auto
  health-rules:
    description: "YAML or a file's path: a list of `apiVersion`, `kind` and the CEL expressions `inProgress`, `failed` and `current`, as in Flux's `healthCheckExprs`."
  verify:
    description: A smoke test in bash, run when the targets of each wave are healthy. It gets `DEPLOY_URL`, `DEPLOY_NAMESPACE`, `DEPLOY_REVISION`, `DEPLOY_TARGETS` and `DEPLOY_REPORT_FILE`.
  recursive:
    description: Also wait for child Applications, Kustomizations and HelmReleases.
    default: 'true'
  resources:
    description: 'Act only on these resources: `Kind/[namespace/]name` or `group:Kind:name`, with globs.'
  ignore-resources:
    description: Leave these resources and children out of the verdict. Written like `resources`.
  expect-images:
    description: Check that these images (`name:tag` or `name@digest`) run healthy in the targets, and no other tag of them. For `promote` and `abort`, the version to act on.
  logs:
    description: "Show a failing container's log: `true`, `false`, or `auto`, which shows it only if the step can read, and so hide, every Secret that its pod uses."
    default: auto

  # Changes
  on-conflict:
    description: 'When another Argo CD operation is running: `wait`, `terminate` or `fail`.'
    default: wait
  on-cancel:
    description: Whether to `leave` or `terminate` a sync or hook that is still running when the step is cancelled, times out or fails.
    default: leave
  prune:
    description: Delete resources that left Git or the manifests.
    default: 'false'
  dry-run:
    description: Validate and report, but change nothing.
    default: 'false'
  force:
    description: Replace objects that cannot be patched. For a HelmRelease, upgrade even if nothing changed. With `promote`, skip all remaining steps.
    default: 'false'
  reset:
    description: "Try again: retry an aborted Rollout, and reset a HelmRelease's failure counts."
    default: 'false'
  skip-hooks:
    description: Run no hooks.
    default: 'false'
  rollback-on-failure:
    description: '`true` undoes the deploy of each target that fails. `all` undoes the others too, last wave first. The step stays red. Under auto-sync or Flux, it needs `write-back`.'
    default: 'false'
  waves:
    description: "YAML or a file's path: a list of `targets`, `selector`, `size`, `bake` and `tolerate`. Each wave starts once those before it are proved."
  only-changed:
    description: Skip each target that the revision does not change. In doubt, the target is synced.
    default: 'false'
  images:
    description: The images to deploy, as `[old=]name:tag` or `[old=]name@digest`. Each must match one in use. Without `write-back`, they stay in an Application's spec and outrank Git. With `images-from`, the names of those to promote.
  reason:
    description: Why `suspend` freezes the targets. It is shown wherever the suspension blocks a step.
  cascade:
    description: 'How `delete` treats resources: `foreground`, `background` or `orphan`.'
    default: foreground

  # Deploy by commit
  write-back:
    description: Write `images` to Git by `commit` or `pull-request`, and prove that commit. `dry-run`, `rollback-on-failure` and `rollback` then work on Git.
    default: off
  images-from:
    description: A target whose live, healthy images are the ones to deploy. `target@place` for one in another context or on a named Argo CD server.
  healthy-for:
    description: How long the target of `images-from` must have been healthy on its images, by the cluster's timestamps. If it has not, the step is `blocked` at once.
  write-to:
    description: Where to write the image, as `file:key.path` lines. The step then accepts whatever else that edit changes.
  commit-message:
    description: "The first line of the commit's message. Unset: one that names the image and the targets."
  sign-commits:
    description: Make the commits of `write-back` through GitHub's API, which signs them.
    default: 'false'
  auto-merge:
    description: 'Merge the pull request of `write-back` once its checks and reviews allow: `squash`, `merge` or `rebase`.'
    default: off

  # Argo CD
  sync-options:
    description: Argo CD sync options, merged with the Application's by key.
  retry-limit:
    description: "How many retries of a failed sync to wait for. For a sync that the step starts, it replaces the Application's limit. Negative: no limit."
  hard-refresh:
    description: Bypass Argo CD's manifest cache.
    default: 'false'
  parameters:
    description: Helm parameters to set in an Application's spec, as `name=value` lines. They stay there, and outrank Git.
  unset:
    description: 'Overrides to remove from the Application: `image NAME` or `parameter NAME` on each line, or `all`.'
  rollback-to:
    description: '`previous`; `last-good`, which skips those that a step saw fail; `id:N` from the history; or a revision. With `write-back`: an image to go back to, or the commit of a deploy to undo.'
    default: previous

  # Flux
  with-source:
    description: Fetch a Flux object's sources first.
    default: 'true'

  # Manifests
  manifests:
    description: Files, folders and globs of YAML or JSON, or a folder with a kustomization or a Helm chart. `delete` takes its hooks from them.
  values:
    description: 'For a Helm chart in `manifests`: YAML, or paths of values files, later ones winning.'
  release:
    description: The name under which manifests are tracked. Required, except that a preview's is `preview`.
  variables:
    description: One `NAME=value` on each line, for `${NAME}` inside the strings of manifests.
  create-namespace:
    description: Create `namespace` if it is missing.
    default: 'false'
  restrict-namespace:
    description: Refuse manifests outside `namespace`.
    default: 'false'
  take-ownership:
    description: Take over objects of another release, Argo CD, Flux or Helm.
    default: 'false'
  prune-kinds:
    description: Lets `prune` and `delete` remove `Namespace` or `PersistentVolumeClaim` objects.

  # Previews
  preview-state:
    description: '`present` or `absent`. Unset: absent when the event closes the pull request, else present.'
  ttl:
    description: '`sweep` also removes previews last deployed longer ago than this, such as `7d`. A bare number is seconds.'

  # Reports on GitHub
  pull-request:
    description: "The number of the pull request that a preview or `comment` is for. Unset: the event's."
  comment:
    description: 'Keep one pull request comment up to date: `true`, or a name for it.'
    default: 'false'
  check:
    description: 'Report as a check run: `true`, or its name.'
    default: 'false'
  commit-status:
    description: 'Report as a commit status: `true`, or its name.'
    default: 'false'
  comment-details:
    description: Put logs, and the diffs of `manifests`, in comments and checks, which bypass the runner's masking.
    default: 'false'
  github-environment:
    description: Record a GitHub Deployment in this environment.
  environment-url:
    description: "The URL to report. Unset: that of the Ingress, HTTPRoute or LoadBalancer Service. A preview's is a template."
  github-token:
    description: "The token for GitHub's API. Unset: the job's token."
    default: ${{ github.token }}

  # Connection
  kubeconfig:
    description: "The kubeconfig: its contents, base64 of them, or a path. `auto`: `KUBECONFIG`, `~/.kube/config`, then the pod's service account."
    default: auto
  context:
    description: 'The kubeconfig context, or a list or glob of places. The selector, and each target that names no place, apply in each. `auto`: the current context, or every named `argocd-server`.'
    default: auto
  oidc-audience:
    description: Authenticate with GitHub's OIDC token for this audience. The kubeconfig then needs only server and CA.

  # Argo CD's server
  argocd-server:
    description: "Reach Applications through Argo CD's server, with no need for a kubeconfig: a host, or a URL with any path prefix. For several servers, one `name=URL` on each line."
  argocd-token:
    description: "An account's or a project role's token. For several servers, one `name=token` on each line. Unset: `ARGOCD_AUTH_TOKEN`."
  argocd-dex-connector:
    description: "In place of a token: the id of the Dex connector that exchanges GitHub's OIDC token for one."
  argocd-ca:
    description: "The server's certificate authority: PEM, base64 of it, or a path."
  argocd-insecure:
    description: Do not verify the server's certificate.
    default: 'false'
  argocd-headers:
    description: 'One `Name: value` on each line, for a proxy in front of the server. For several servers, `server=Name: value`. The values are kept secret.'
outputs:
  result:
    description: '`cancelled`, `failed`, `blocked`, `timed-out`, `unknown` or `succeeded`. If targets differ, the first in this order wins.'
  revision:
    description: The live revision, when all targets agree. A bare full SHA for Git.
  changed:
    description: '`true` if the step changed something, or if a diff or dry run found a change.'
  rolled-back:
    description: '`true` if a rollback succeeded.'
  report-file:
    description: Path of the whole report as JSON, written on every outcome.
  url:
    description: '`environment-url`, or that of the Ingress, HTTPRoute or LoadBalancer Service.'
  namespace:
    description: A preview's namespace.
  commit:
    description: The commits that `write-back` made, or that merged its pull requests, one on each line.
  pull-request:
    description: The URLs of the pull requests that `write-back` opened or updated, one on each line.
runs:
  using: node24
  main: dist/main.js
  post: dist/post.js
