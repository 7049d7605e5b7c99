import { isDeepStrictEqual } from 'node:util'
import { named, Refusal } from '../base/errors.js'
import { awaitsHealth, requiresSoak, setsOverride } from '../model/goal.js'
import {
  EVERY_NAMESPACE,
  findsTargets,
  isAboutPreviews,
  isAboutRelease,
  namesTargets,
  SUPPORTED,
  type Fit,
  type Inputs,
  type Operation,
} from '../model/inputs.js'
import { deploysOthers, familyOf, HELM_RELEASE, isKind, RELEASE, type Family } from '../model/kinds.js'
import type { Kind } from '../model/objects.js'
import { afterPush } from './intent.js'
import { dnsLabel, switchOrAuto } from './parsers.js'
import { INPUT_LIST } from './table.js'
import { checkWaves } from './waves.js'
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

export function parseInputs(read: ReadInput): Inputs {
  const inputs = Object.fromEntries(
    INPUT_LIST.map((input) => [input.key, parseInput(input, read(input.name))]),
  ) as Inputs
  checkWriteBack(inputs)
  const forDrivers = inputs.writeBack ? { ...afterPush(inputs), writeBack: inputs.writeBack } : inputs
  checkOperation(forDrivers)
  checkFit(forDrivers)
  checkCombinations(inputs)
  checkWaves(inputs)
  return inputs
}

export function defaultInputs(): Inputs {
  return partialInputs(() => undefined, [])
}

/** The defaults, with only these inputs read: enough to report that another one is wrong. */
export function partialInputs(read: ReadInput, keys: readonly (keyof Inputs)[]): Inputs {
  return Object.fromEntries(
    INPUT_LIST.map((input) => [
      input.key,
      parseInput(input, keys.includes(input.key) ? read(input.name) : undefined),
    ]),
  ) as Inputs
}

function parseInput(input: (typeof INPUT_LIST)[number], given: string | undefined): unknown {
  const text = given?.trim()
  if (text === '' && input.default === 'auto' && input.parse !== switchOrAuto) throw emptyValue(input.name)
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

export function kindsOf(inputs: Inputs): Kind[] {
  if (isAboutRelease(inputs)) return [RELEASE]
  const named = inputs.targets.map((target) => target.kind ?? inputs.kind)
  return findsTargets(inputs) || named.length === 0 ? [...named, inputs.kind] : named
}

function checkOperation(inputs: Inputs): void {
  const { operation } = inputs
  if (operation === 'sync' && inputs.manifests.length > 0) {
    throw new Refusal('"manifests" needs "operation" set to apply, diff or preview.')
  }
  for (const kind of kindsOf(inputs)) {
    const family = familyOf(kind)
    if (SUPPORTED[family].includes(operation)) continue
    const instead = family === 'flux' ? FLUX_INSTEAD[operation] : undefined
    throw new Refusal(
      instead ??
        `Operation "${operation}" does not apply to a ${kind.kind}. Use ${SUPPORTED[family].join(' or ')}.`,
    )
  }
}

function checkFit(inputs: Inputs): void {
  const { operation } = inputs
  const kinds = kindsOf(inputs)
  const families = [...new Set(kinds.map(familyOf))]
  // An empty computed list says nothing about the kinds that it would have held.
  const isEmptyList = !namesTargets(inputs) && !isAboutRelease(inputs)
  const defaults = defaultInputs()
  for (const { key, name, fits } of INPUT_LIST) {
    if (!fits || isDeepStrictEqual(inputs[key], defaults[key])) continue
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
  if (inert && (operation === 'diff' || (inputs.fromRepository && inert === inputs.kind)))
    throw new Refusal(
      `A ${inert.kind} deploys nothing of its own. Name an Application, ApplicationSet, Kustomization or HelmRelease.`,
    )
  if (inputs.reset && kinds.every((kind) => !deploysOthers(kind) && kind !== RELEASE))
    throw new Refusal('"reset" applies only to HelmReleases, and to targets that deploy a Rollout.')
  if (inputs.reset && !hasHelmRelease && (inputs.dryRun || !awaitsHealth({ level: inputs.wait })))
    throw new Refusal(
      '"reset" retries a Rollout while the step waits for it, so it needs "wait: healthy" or "paused", and no "dry-run".',
    )
  if (
    inputs.force &&
    operation !== 'promote' &&
    !hasHelmRelease &&
    families.every((family) => family === 'flux')
  ) {
    throw new Refusal(
      'Among Flux objects, "force" applies only to HelmReleases. A Kustomization has spec.force.',
    )
  }
  if (inputs.dryRun && families.includes('flux'))
    throw new Refusal('"dry-run" does not apply to Flux objects: they would deploy.')
  if (inputs.rollbackOnFailure && families.includes('flux')) {
    throw new Refusal(
      '"rollback-on-failure" does not apply to Flux objects without "write-back". A HelmRelease has spec.upgrade.remediation.',
    )
  }
}

function describeFit(fits: Fit): string {
  return (Object.entries(fits) as [Family, readonly Operation[]][])
    .filter(([, operations]) => operations.length > 0)
    .map(([family, operations]) => `${FAMILY_NAMES[family]} (${operations.join(', ')})`)
    .join('; ')
}

function checkCombinations(inputs: Inputs): void {
  const { operation, namespace } = inputs
  const refuse = (condition: boolean, message: string): void => {
    if (condition) throw new Refusal(message)
  }
  const isPreview = operation === 'preview' || isAboutPreviews(inputs)
  const overrides =
    operation === 'sync' && !inputs.writeBack && (inputs.images.length > 0 || inputs.parameters.size > 0)
  refuse(
    overrides && inputs.dryRun,
    '"images" and "parameters" change the Application, so they cannot go with "dry-run".',
  )
  refuse(
    inputs.unset.length > 0 && inputs.dryRun,
    '"unset" changes the Application, so it cannot go with "dry-run".',
  )
  for (const it of inputs.unset)
    if (it !== 'all')
      refuse(setsOverride(inputs, it), `"unset" names the ${it.kind} ${it.name}, which "${it.kind}s" sets.`)
  refuse(
    Boolean(inputs.rollbackOnFailure) && inputs.dryRun,
    '"rollback-on-failure" cannot go with "dry-run": nothing would need undoing.',
  )
  refuse(
    Boolean(inputs.rollbackOnFailure) && inputs.wait === 'none',
    '"rollback-on-failure" cannot go with "wait: none": no failure would be seen.',
  )
  refuse(
    inputs.onlyChanged && (inputs.force || inputs.reset || operation === 'rollback'),
    `"only-changed" cannot go with "${inputs.force ? 'force' : inputs.reset ? 'reset' : 'operation: rollback'}", which is to act on every target.`,
  )
  refuse(
    operation === 'delete' && inputs.wait === 'paused',
    '"wait: paused" does not apply to "delete", which waits until its targets are gone.',
  )
  const seesHealth = awaitsHealth({ level: inputs.wait })
  const afterHealth = inputs.verify ? 'verify' : requiresSoak(inputs) && 'soak'
  refuse(
    Boolean(afterHealth) && (inputs.dryRun || !seesHealth),
    `"${afterHealth}" follows a healthy deploy, so it cannot go with "${inputs.dryRun ? 'dry-run' : `wait: ${inputs.wait}`}".`,
  )
  refuse(
    inputs.soak !== 'auto' && inputs.soak >= inputs.timeout,
    '"soak" must be shorter than "timeout", which covers the rollout too.',
  )
  refuse(
    inputs.expectImages.length > 0 && operation !== 'promote' && (!seesHealth || inputs.dryRun),
    '"expect-images" is about healthy workloads, so it needs "wait: healthy", and no "dry-run".',
  )
  refuse(
    operation === 'wait' && inputs.wait === 'none',
    '"wait: none" leaves operation "wait" nothing to do. Use "status".',
  )
  refuse(
    operation === 'status' && inputs.wait === 'none' && inputs.revision.length > 0,
    '"revision" cannot go with "wait: none" here, since "status" then proves nothing.',
  )
  const images = { images: inputs.images.map(({ image }) => image), 'expect-images': inputs.expectImages }
  for (const [name, list] of Object.entries(images))
    refuse(
      !isPreview && list.some((image) => image.includes('${')),
      `"${name}" has a \${VARIABLE}, which only a preview fills in. Use an expression, such as \${{ github.sha }}.`,
    )
  refuse(
    ['apply', 'diff', 'preview'].includes(operation) &&
      isAboutRelease(inputs) &&
      inputs.manifests.length === 0 &&
      inputs.previewState !== 'absent',
    `Operation "${operation}" needs "manifests".`,
  )
  refuse(
    ['apply', 'diff'].includes(operation) && isAboutRelease(inputs) && !inputs.release,
    `Operation "${operation}" needs "release", a name to track the objects under.`,
  )
  refuse(
    namespace === EVERY_NAMESPACE && (isAboutRelease(inputs) || inputs.targets.some((it) => !it.namespace)),
    `"namespace: '*'" is for "selector". Whatever is named needs a namespace of its own.`,
  )
  if (namespace && namespace !== EVERY_NAMESPACE && !isPreview) named('namespace', () => dnsLabel(namespace))
  refuse(
    !isAboutRelease(inputs) &&
      operation !== 'doctor' &&
      !namesTargets(inputs) &&
      inputs.ifNoTargets === 'fail',
    'There is nothing to act on: set "targets", "selector" or "from-repository". For a computed list that may be empty, set "if-no-targets: succeed".',
  )
}
