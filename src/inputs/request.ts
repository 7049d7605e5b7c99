import { isDeepStrictEqual } from 'node:util'
import { named, Refusal } from '../base/errors.js'
import { deploysOthers, familyOf, HELM_RELEASE, isKind, RELEASE, type Family } from '../model/kinds.js'
import type { Kind } from '../model/objects.js'
import {
  EVERY_NAMESPACE,
  findsTargets,
  isAboutPreviews,
  isAboutRelease,
  isGiven,
  requiresSoak,
  namesTargets,
  SUPPORTED,
  syncOfCommit,
  type Fit,
  type Operation,
  type Request,
} from '../model/request.js'
import { dnsLabel } from './parsers.js'
import { INPUT_LIST } from './table.js'
import { checkWriteBack } from './write-back.js'

/** Gives undefined for an input that was not set at all. */
export type ReadInput = (name: string) => string | undefined

const FAMILY_NAMES: Record<Family, string> = {
  argo: 'Argo CD Applications',
  flux: 'Flux objects',
  workload: 'plain workloads',
  release: 'manifests',
}

const FLUX_INSTEAD: Partial<Record<Operation, string>> = {
  rollback:
    'Flux has no rollback: revert the commit in Git and sync, or set "write-back" to undo a commit that it made. To hold things still meanwhile, use "suspend".',
  terminate: 'Flux cannot interrupt a reconciliation. Use "suspend" to prevent the next one, or push a fix.',
}

export function parseRequest(read: ReadInput): Request {
  const request = Object.fromEntries(
    INPUT_LIST.map((input) => [input.key, parseInput(input, read(input.name))]),
  ) as Request
  checkWriteBack(request)
  const forEngines = request.writeBack ? syncOfCommit(request) : request
  checkOperation(forEngines)
  checkFit(forEngines)
  checkCombinations(request)
  return request
}

export function defaultRequest(): Request {
  return partialRequest(() => undefined, [])
}

/** The defaults, with only these inputs read: enough to report that another one is wrong. */
export function partialRequest(read: ReadInput, keys: readonly (keyof Request)[]): Request {
  return Object.fromEntries(
    INPUT_LIST.map((input) => [
      input.key,
      parseInput(input, keys.includes(input.key) ? read(input.name) : undefined),
    ]),
  ) as Request
}

function parseInput(input: (typeof INPUT_LIST)[number], given: string | undefined): unknown {
  const text = given?.trim()
  if (text === '' && input.default === 'auto') throw emptyValue(input.name)
  return named(input.name, () => input.parse(text || (input.default ?? '')))
}

/** A misspelt secret or step output must not pick another cluster or commit. */
function emptyValue(name: string): Refusal {
  const advice =
    name === 'kubeconfig'
      ? "Check the secret's name. Pull requests from forks and from Dependabot get no secrets."
      : 'Check the expression that fills it, or leave the input out.'
  return new Refusal(`"${name}" is empty. ${advice}`)
}

export function kindsOf(request: Request): Kind[] {
  if (isAboutRelease(request)) return [RELEASE]
  const named = request.targets.map((target) => target.kind ?? request.kind)
  return findsTargets(request) || named.length === 0 ? [...named, request.kind] : named
}

function checkOperation(request: Request): void {
  const { operation } = request
  if (operation === 'sync' && request.manifests.length > 0) {
    throw new Refusal('"manifests" needs "operation" set to apply, diff or preview.')
  }
  for (const kind of kindsOf(request)) {
    const family = familyOf(kind)
    if (SUPPORTED[family].includes(operation)) continue
    const instead = family === 'flux' ? FLUX_INSTEAD[operation] : undefined
    throw new Refusal(
      instead ??
        `Operation "${operation}" does not apply to a ${kind.kind}. Use ${SUPPORTED[family].join(' or ')}.`,
    )
  }
}

function checkFit(request: Request): void {
  const { operation } = request
  const kinds = kindsOf(request)
  const families = [...new Set(kinds.map(familyOf))]
  // An empty computed list says nothing about the kinds that it would have held.
  const isEmptyList = !namesTargets(request) && !isAboutRelease(request)
  const defaults = defaultRequest()
  for (const { key, name, fits } of INPUT_LIST) {
    if (!fits || isDeepStrictEqual(request[key], defaults[key])) continue
    const candidates = isEmptyList ? (Object.keys(fits) as Family[]) : families
    // One word turns any step into the check of its set-up.
    const isFor = (operations: readonly Operation[] = []): boolean =>
      operation === 'doctor' ? operations.length > 0 : operations.includes(operation)
    if (candidates.some((family) => isFor(fits[family]))) continue
    const here = families.map((family) => FAMILY_NAMES[family]).join(' and ')
    throw new Refusal(
      `"${name}" does not apply to "${operation}" of ${here}. It is for ${describeFit(fits)}.`,
    )
  }
  if (isEmptyList) return

  const hasHelmRelease = kinds.some((kind) => isKind(kind, HELM_RELEASE))
  const inert = kinds.find((kind) => !deploysOthers(kind) && kind !== RELEASE)
  if (inert && (operation === 'diff' || (request.fromRepository && inert === request.kind)))
    throw new Refusal(
      `A ${inert.kind} deploys nothing of its own. Name an Application, ApplicationSet, Kustomization or HelmRelease.`,
    )
  if (request.reset && !hasHelmRelease) throw new Refusal('"reset" applies only to HelmReleases.')
  if (request.force && !hasHelmRelease && families.every((family) => family === 'flux')) {
    throw new Refusal(
      'Among Flux objects, "force" applies only to HelmReleases. A Kustomization has spec.force.',
    )
  }
  if (request.dryRun && families.includes('flux'))
    throw new Refusal('"dry-run" does not apply to Flux objects: they would deploy.')
  if (request.rollbackOnFailure && families.includes('flux')) {
    throw new Refusal(
      '"rollback-on-failure" does not apply to Flux objects without "write-back". A HelmRelease has spec.upgrade.remediation.',
    )
  }
}

export function describeFit(fits: Fit): string {
  return (Object.entries(fits) as [Family, readonly Operation[]][])
    .filter(([, operations]) => operations.length > 0)
    .map(([family, operations]) => `${FAMILY_NAMES[family]} (${operations.join(', ')})`)
    .join('; ')
}

function checkCombinations(request: Request): void {
  const { operation, namespace } = request
  const refuse = (condition: boolean, message: string): void => {
    if (condition) throw new Refusal(message)
  }
  const isPreview = operation === 'preview' || isAboutPreviews(request)
  const overrides =
    operation === 'sync' && !request.writeBack && (request.images.length > 0 || request.parameters.size > 0)
  refuse(
    overrides && request.dryRun,
    '"images" and "parameters" change the Application, so they cannot go with "dry-run".',
  )
  refuse(
    request.unset.length > 0 && request.dryRun,
    '"unset" changes the Application, so it cannot go with "dry-run".',
  )
  for (const it of request.unset)
    if (it !== 'all')
      refuse(isGiven(request, it), `"unset" names the ${it.kind} ${it.name}, which "${it.kind}s" sets.`)
  refuse(
    request.rollbackOnFailure && request.dryRun,
    '"rollback-on-failure" cannot go with "dry-run": nothing would need undoing.',
  )
  refuse(
    request.rollbackOnFailure && request.wait === 'none',
    '"rollback-on-failure" cannot go with "wait: none": no failure would be seen.',
  )
  const afterHealth = request.verify ? 'verify' : requiresSoak(request) && 'soak'
  refuse(
    Boolean(afterHealth) && (request.dryRun || request.wait !== 'healthy'),
    `"${afterHealth}" follows a healthy deploy, so it cannot go with "${request.dryRun ? 'dry-run' : `wait: ${request.wait}`}".`,
  )
  refuse(
    request.soak !== 'auto' && request.soak >= request.timeout,
    '"soak" must be shorter than "timeout", which covers the rollout too.',
  )
  refuse(
    request.expectImages.length > 0 && (request.wait !== 'healthy' || request.dryRun),
    '"expect-images" is about healthy workloads, so it needs "wait: healthy", and no "dry-run".',
  )
  refuse(
    operation === 'wait' && request.wait === 'none',
    '"wait: none" leaves operation "wait" nothing to do. Use "status".',
  )
  const images = { images: request.images.map(({ image }) => image), 'expect-images': request.expectImages }
  for (const [name, list] of Object.entries(images))
    refuse(
      !isPreview && list.some((image) => image.includes('${')),
      `"${name}" has a \${VARIABLE}, which only a preview fills in. Use an expression, such as \${{ github.sha }}.`,
    )
  refuse(
    ['apply', 'diff', 'preview'].includes(operation) &&
      isAboutRelease(request) &&
      request.manifests.length === 0 &&
      request.previewState !== 'absent',
    `Operation "${operation}" needs "manifests".`,
  )
  refuse(
    ['apply', 'diff'].includes(operation) && isAboutRelease(request) && !request.release,
    `Operation "${operation}" needs "release", a name to track the objects under.`,
  )
  refuse(
    namespace === EVERY_NAMESPACE && (isAboutRelease(request) || request.targets.some((it) => !it.namespace)),
    `"namespace: '*'" is for "selector". Whatever is named needs a namespace of its own.`,
  )
  if (namespace && namespace !== EVERY_NAMESPACE && !isPreview) named('namespace', () => dnsLabel(namespace))
  refuse(
    !isAboutRelease(request) &&
      operation !== 'doctor' &&
      !namesTargets(request) &&
      request.ifNoTargets === 'fail',
    'There is nothing to act on: set "targets", "selector" or "from-repository". For a computed list that may be empty, set "if-no-targets: succeed".',
  )
}
