import { pick } from 'es-toolkit/object'
import { awaitsHealth, type Goal } from '../model/goal.js'
import { isAboutPreviews, isAboutRelease, type Inputs, type Operation } from '../model/inputs.js'
import { INTENT_INPUTS, SELECTION, SETTINGS, type Intent, type Request } from '../model/request.js'

/** Sorts checked inputs by who reads them. */
export function requestOf(inputs: Inputs): Request {
  const { operation } = inputs
  const role =
    operation === 'status' ? 'inspect' : operation === 'wait' || operation === 'promote' ? 'await' : 'deploy'
  return {
    operation,
    isDryRun: inputs.dryRun || operation === 'diff',
    selection: { ...pick(inputs, SELECTION), isRelease: isAboutRelease(inputs) },
    intent: intentOf(inputs),
    goal: goalOf(inputs),
    // A fetch could bring a later commit, which would replace the version that is being promoted.
    settings: { ...pick(inputs, SETTINGS), role, withSource: inputs.withSource && operation !== 'promote' },
  }
}

/** What is left for a driver to do, once `write-back` has seen to the images and to taking them back. */
export function afterPush(inputs: Inputs): Inputs {
  const operation = inputs.operation === 'rollback' ? 'sync' : inputs.operation
  const rollbackTo = inputs.operation === 'rollback' ? { previous: true as const } : inputs.rollbackTo
  return {
    ...inputs,
    operation,
    rollbackTo,
    writeBack: undefined,
    images: [],
    dryRun: false,
    rollbackOnFailure: false,
  }
}

function intentOf(inputs: Inputs): Intent {
  const { operation, writeBack } = inputs
  const is = writeBack && operation !== 'doctor' ? (operation === 'sync' ? 'commit' : 'revert') : operation
  const own = { is, ...pick(inputs, INTENT_INPUTS[is]) }
  if (is === 'doctor') return { ...own, step: intentOf({ ...inputs, operation: deployOf(inputs) }) } as Intent
  return (writeBack ? { ...own, sync: intentOf(afterPush(inputs)) } : own) as Intent
}

/** `doctor` has taken the place of the step's own operation. */
function deployOf(inputs: Inputs): Operation {
  return isAboutPreviews(inputs) ? 'preview' : isAboutRelease(inputs) ? 'apply' : 'sync'
}

function goalOf(inputs: Inputs): Goal {
  // Under `write-back` they go to Git, and in a release to its manifests.
  const images = inputs.writeBack || isAboutRelease(inputs) ? [] : inputs.images
  return {
    ...pick(inputs, [
      'revisionMatch',
      'resources',
      'ignoreResources',
      'recursive',
      'soak',
      'healthRules',
      'verify',
    ]),
    level: inputs.wait,
    revisions: inputs.revision,
    commits: [],
    overrides: { ...pick(inputs, ['parameters', 'unset']), images },
    // `promote` and `abort` take them for the version to act on, also where no step is to prove that it runs.
    images: inputs.operation !== 'abort' && awaitsHealth({ level: inputs.wait }) ? inputs.expectImages : [],
    retriesAborted: inputs.reset,
  }
}
