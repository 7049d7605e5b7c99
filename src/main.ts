import { runAction } from './hosts/action.js'
import { exitAfter } from './hosts/exit.js'

void exitAfter(runAction())
