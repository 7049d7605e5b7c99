import { Refusal } from '../base/errors.js'

/** The source itself is at fault, so the controller would fail on it too. */
export class BrokenSource extends Refusal {}

/** The controller may well render it, but this run cannot. */
export class Unrenderable extends Refusal {
  constructor(message: string) {
    super(message, 'unknown')
  }
}
