import type { Environment, EvaluationError } from '@marcbachmann/cel-js'
import { cloneDeepWith } from 'es-toolkit/object'
import { Refusal } from '../../base/errors.js'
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
  const { Environment } = await import('@marcbachmann/cel-js')
  const cel = new Environment({
    unlistedVariablesAreDyn: true,
    enableOptionalTypes: true,
    homogeneousAggregateLiterals: false,
  })
  const compiled = rules.map((rule) => ({ ...rule, judge: compile(rule, cel) }))
  return ({ group, kind }) => {
    const ofGroup = compiled.filter((rule) => rule.group === group)
    const isMeant = (name?: string): boolean => name?.toLowerCase() === kind.toLowerCase()
    return (ofGroup.find((rule) => isMeant(rule.kind)) ?? ofGroup.find((rule) => !rule.kind))?.judge
  }
}

function compile(rule: HealthRule, cel: Environment): UserRule {
  const steps = OUTCOMES.flatMap(([name, outcome]) => {
    const source = rule[name]
    if (source === undefined) return []
    const { valid, type, error } = cel.check(source)
    if (!valid || (type !== 'bool' && type !== 'dyn')) {
      const why = error?.summary ?? `it gives ${type}, not true or false`
      throw new Refusal(`"health-rules" has an invalid "${name}" for ${rule.kind ?? rule.group}: ${why}.`)
    }
    return { name, outcome, source, holds: cel.parse(source) }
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
