// The one bundle that all entry points share.
export { runAction } from './hosts/action.js'
export { runCommand } from './hosts/command/command.js'
export { exitWith } from './hosts/exit.js'
export { runPostStep } from './hosts/post-step.js'
