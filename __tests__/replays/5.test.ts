import { replayShare } from '../support/replay/share.js'

replayShare(5)
