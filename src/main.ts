import { runAction } from './hosts/action.js'
import { exitWith } from './hosts/exit.js'

await exitWith(await runAction())
