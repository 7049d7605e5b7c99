import { EVERY_NAMESPACE } from '../../model/inputs.js'
import { INPUT_LIST } from '../../inputs/table.js'
import { SWITCHES } from './flags.js'

const NAMES = INPUT_LIST.map(({ name }) => name).join('|')

/**
 * A quoted word after a noun is the name of something else, as in `container "logs"` or `secret "github-token"`.
 * Messages bring up an input at the start of a clause, or after one of these.
 */
const LEAD_INS =
  'a|add|also|an|and|as|at|but|by|check|choose|for|from|give|if|in|its|leave|needs|no|of|only|or|pass|raise|set|sets|since|so|the|then|to|under|unless|use|what|when|with|without|write|see|that|outside|run.s'

const MENTION = new RegExp(
  `(?<=^|[.,;] |\\(|/\\S+: |\\b(?:${LEAD_INS}) )"(${NAMES})(?:: ([^"\\s\\\\]+))?"`,
  'gim',
)

/** Messages are written for a workflow: `"prune"` and `"wait: none"` become `--prune` and `--wait none`. */
export function inFlags(message: string): string {
  return message.replace(MENTION, (mention, name: string, value: string | undefined, at: number) => {
    const [before, after] = [message.slice(0, at), message.slice(at + mention.length)]
    const isOperation = name === 'wait' && value === undefined && !/^ (is|must|does)\b/.test(after)
    if (isOperation || name !== name.toLowerCase() || /Did you mean [^?]*$/.test(before)) return mention
    if (name === 'namespace' && value === `'${EVERY_NAMESPACE}'`) return '--all-namespaces'
    if (value === undefined) return `--${name}`
    if (!SWITCHES.includes(name)) return `--${name} ${value}`
    return value === 'true' ? `--${name}` : `--${name}=${value}`
  })
}
