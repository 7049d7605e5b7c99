import { exitWith, runPostStep } from './index.js'

await exitWith(await runPostStep())
