import { Refusal } from '../base/errors.js'

const KEY = String.raw`[\w./-]+`
const VALUE = String.raw`[\w.-]*`
const REQUIREMENT = new RegExp(
  String.raw`^(?:!\s*${KEY}|${KEY}(?:\s*(?:==?|!=|[<>])\s*${VALUE}|\s+(?:not)?in\s*\([\w\s.,-]*\))?)$`,
)

/** Requirements on lines of their own, or from a repeated flag, must all hold, as between commas. */
export function parseSelector(text: string): string {
  const requirements = text.split(/(?:,\s*|[\r\n]\s*)(?![^()]*\))/).map((it) => it.trim())
  if (requirements.every((it) => REQUIREMENT.test(it))) return requirements.join()
  throw new Refusal(`takes label requirements such as team=a, tier!=db or env in (dev,qa), not "${text}".`)
}
