#!/usr/bin/env node
import { runCommand } from './hosts/command/command.js'
import { exitWith } from './hosts/exit.js'

await exitWith(await runCommand(process.argv.slice(2)))
