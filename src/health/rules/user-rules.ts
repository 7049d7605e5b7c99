import type { EvaluationError, ParseResult } from '@marcbachmann/cel-js'
import { cloneDeepWith } from 'es-toolkit/object'
import { messageOf, Refusal } from '../../base/errors.js'
import { clip } from '../../base/text.js'
import type { Kind, KubeObject } from '../../model/objects.js'
import type { HealthRule } from '../../model/inputs.js'
import { degraded, failed, healthy, NOT_YET_SEEN, progressing, type Health } from '../health.js'
import { customHealth } from './custom/conventions.js'
import { fieldsOf, isBehind } from './custom/sign.js'

export type UserRule = (object: KubeObject) => Health

/** The rule that `health-rules` gives a kind, if any. */
export type UserRules = (kind: Kind) => UserRule | undefined

/** Flux's order: the first that is true decides. */
const OUTCOMES = [
  ['inProgress', progressing],
  ['failed', failed],
  ['current', healthy],
] as const

const ABSENT = ['no_such_key', 'unknown_variable', 'index_out_of_bounds']
const MOST_QUOTED = 200

export async function compileRules(rules: readonly HealthRule[]): Promise<UserRules> {
  if (rules.length === 0) return () => undefined
  const { compileExpression } = await import('./cel.js')
  const compiled = rules.map((rule) => ({ ...rule, judge: compile(rule, compileExpression) }))
  return ({ group, kind }) => {
    const ofGroup = compiled.filter((rule) => rule.group === group)
    const isMeant = (name?: string): boolean => name?.toLowerCase() === kind.toLowerCase()
    return (ofGroup.find((rule) => isMeant(rule.kind)) ?? ofGroup.find((rule) => !rule.kind))?.judge
  }
}

function compile(rule: HealthRule, compileExpression: (source: string) => ParseResult): UserRule {
  const steps = OUTCOMES.flatMap(([name, outcome]) => {
    const source = rule[name]
    if (source === undefined) return []
    try {
      return { name, outcome, source, holds: compileExpression(source) }
    } catch (error) {
      const why = (error as Partial<EvaluationError>).summary ?? messageOf(error)
      throw new Refusal(`"health-rules" has an invalid "${name}" for ${rule.kind ?? rule.group}: ${why}.`)
    }
  })

  return (object) => {
    if (isBehind(fieldsOf(object.status).observedGeneration, object.metadata.generation)) return NOT_YET_SEEN
    // CEL has no arithmetic between its two kinds of number, and Kubernetes' numbers are integers.
    const fields = cloneDeepWith(object, (value: unknown) =>
      Number.isInteger(value) ? BigInt(value as number) : undefined,
    )
    for (const { name, outcome, source, holds } of steps) {
      const its = `"${name}" of its health rule`
      try {
        const answer: unknown = holds(fields)
        if (typeof answer !== 'boolean') return degraded(`${its} gives neither true nor false`)
        // An expression says that something is wrong, and only the object can say what.
        if (answer)
          return outcome(`${its} is true: ${(name !== 'current' && complaintOf(object)) || quoted(source)}`)
      } catch (error) {
        const { code, summary } = error as EvaluationError
        return ABSENT.includes(code)
          ? progressing(`${its} needs a field that is absent (${summary})`)
          : degraded(`${its} cannot be evaluated (${summary ?? String(error)})`)
      }
    }
    return progressing(`"current" of its health rule is not true yet: ${quoted(rule.current)}`)
  }
}

function complaintOf(object: KubeObject): string | undefined {
  const health = customHealth(object)
  return health?.status === 'degraded' ? health.message : undefined
}

function quoted(source: string): string {
  return clip(source.replace(/\s+/g, ' '), MOST_QUOTED)
}
