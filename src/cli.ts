#!/usr/bin/env node
import { runCommand } from './hosts/command/command.js'
import { exitAfter } from './hosts/exit.js'

void exitAfter(runCommand(process.argv.slice(2)))
