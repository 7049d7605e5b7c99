import { exitWith } from './hosts/exit.js'
import { runPostStep } from './hosts/post-step.js'

await exitWith(await runPostStep())
