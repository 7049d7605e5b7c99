import { createHash } from 'node:crypto'
import { named, Refusal } from '../../base/errors.js'
import { joinNames } from '../../base/text.js'
import { fillVariables } from '../../base/variables.js'
import type { GitHubContext, PullRequest } from '../../forge/context.js'
import { parseImage } from '../../model/images.js'
import type { ImageOverride } from '../../model/inputs.js'
import type { IntentTo } from '../../model/request.js'

export const LABELS = {
  repository: 'gitops-sync/repository',
  pullRequest: 'gitops-sync/pull-request',
  release: 'gitops-sync/preview',
  keep: 'gitops-sync/keep',
}

export const ANNOTATIONS = {
  repository: 'gitops-sync/repository-name',
  commit: 'gitops-sync/commit',
  eventAt: 'gitops-sync/event-at',
  deployedAt: 'gitops-sync/deployed-at',
  comment: 'gitops-sync/comment',
  environment: 'gitops-sync/environment',
}

export interface Preview {
  pullRequest: PullRequest
  release: string
  namespace: string
  /** What marks a namespace as this preview's. */
  labels: Record<string, string>
  variables: Map<string, string>
  images: ImageOverride[]
  expectImages: string[]
  isClosing: boolean
  /** It is to go whatever the state of its pull request. */
  isUnwanted: boolean
  /** Its files are a stranger's, and it was asked for, from an event that may have the secrets. */
  isUntrusted: boolean
}

const MOST_NAME_LENGTH = 63
const HASH_LENGTH = 8

function hash(text: string, length: number): string {
  return createHash('sha256').update(text).digest('hex').slice(0, length)
}

/** A label cannot hold a slash, and two servers can have a repository of the same name. */
export function repositoryLabel({ serverUrl, repository }: GitHubContext): string {
  if (!repository) throw new Refusal('Previews belong to a repository, and GITHUB_REPOSITORY is not set.')
  return hash(`${new URL(serverUrl).hostname}/${repository}`.toLowerCase(), 32)
}

export function previewOf(intent: IntentTo<'preview'>, context: GitHubContext, isOwnEvent = true): Preview {
  const { pullRequest, repository = '' } = context
  if (!pullRequest) throw new Refusal('Operation "preview" needs a pull request.')
  const release = intent.release ?? 'preview'
  const labels = {
    [LABELS.repository]: repositoryLabel(context),
    [LABELS.pullRequest]: String(pullRequest.number),
    [LABELS.release]: release,
  }
  const names = new Map([
    ['PR_NUMBER', String(pullRequest.number)],
    ['BRANCH', pullRequest.head.ref],
    ['REPOSITORY', repository.split('/')[1] ?? ''],
    ['RELEASE', release],
  ])
  const namespace = namespaceName(intent.namespace, names, Object.values(labels).join())
  const own = new Map([
    ['PR_NUMBER', String(pullRequest.number)],
    ['SHA', pullRequest.head.sha],
    ['NAMESPACE', namespace],
  ])
  const taken = [...own.keys()].find((name) => intent.variables.has(name))
  if (taken) throw new Refusal(`"variables" sets ${taken}, which a preview sets itself.`)
  const variables = new Map([...intent.variables, ...own])
  const isUnwanted = intent.previewState === 'absent'
  const isClosing = isUnwanted || (!intent.previewState && context.activity === 'closed')
  const isRequested = !isOwnEvent || Boolean(intent.pullRequest ?? intent.previewState)
  // A fork that has been deleted has no name.
  const isUntrusted =
    isRequested && pullRequest.head.repo?.full_name?.toLowerCase() !== repository.toLowerCase()
  if (isUntrusted && !isClosing)
    throw new Refusal(
      `Pull request ${pullRequest.number} comes from a fork, and so gets no preview: its manifests would run with your kubeconfig's rights.`,
    )
  const images = intent.images.map((it) => (it.name ? it : filledImage('images', it.image, variables)))
  const expected = intent.expectImages.map((it) => filledImage('expect-images', it, variables).image)
  return {
    pullRequest,
    release,
    namespace,
    labels,
    variables,
    images,
    expectImages: isClosing ? [] : expected,
    isClosing,
    isUnwanted,
    isUntrusted,
  }
}

function filledImage(input: string, template: string, variables: ReadonlyMap<string, string>): ImageOverride {
  const text = fillVariables(template, variables)
  const unknown = /\$\{\w+\}/.exec(text)
  if (unknown)
    throw new Refusal(`"${input}" uses ${unknown[0]}. A preview has ${joinNames([...variables.keys()], 10)}.`)
  return named(input, () => parseImage(text))
}

/** A template that gives a valid name is taken as it is. Anything else is made valid, and unique by a hash. */
function namespaceName(
  template: string | undefined,
  names: ReadonlyMap<string, string>,
  identity: string,
): string {
  const unknown = [...(template ?? '').matchAll(/\$\{(\w+)\}/g)].find(([, name = '']) => !names.has(name))
  if (unknown)
    throw new Refusal(
      `"namespace" uses ${unknown[0]}. A preview's name takes ${[...names.keys()].map((name) => `\${${name}}`).join(', ')}.`,
    )
  const filled = fillVariables(template ?? 'pr-${PR_NUMBER}-${REPOSITORY}', names)
  if (template && /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(filled)) return filled
  const slug = filled
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, MOST_NAME_LENGTH - HASH_LENGTH - 1)
    .replace(/^-|-$/g, '')
  return `${slug || 'pr'}-${hash(identity, HASH_LENGTH)}`
}
