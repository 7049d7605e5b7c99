import { exitAfter } from './hosts/exit.js'
import { runPostStep } from './hosts/post-step.js'

void exitAfter(runPostStep())
