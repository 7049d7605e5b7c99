import { exitWith, runAction } from './index.js'

await exitWith(await runAction())
