#!/usr/bin/env node
import { exitWith, runCommand } from './index.js'

await exitWith(await runCommand(process.argv.slice(2)))
