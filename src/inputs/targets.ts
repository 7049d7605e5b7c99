import picomatch from 'picomatch'
import { Refusal } from '../base/errors.js'
import { didYouMean } from '../base/text.js'
import { findKind, KIND_NAMES } from '../model/kinds.js'
import type { Kind } from '../model/objects.js'
import type { ResourcePattern } from '../model/patterns.js'
import type { TargetInput } from '../model/inputs.js'
import { dnsLabel } from './parsers.js'

export function parseKind(spelling: string): Kind {
  const kind = findKind(spelling)
  if (kind) return kind
  const advice =
    didYouMean(spelling, KIND_NAMES) ||
    ' Spell a custom kind with its group, as certificates.cert-manager.io.'
  throw new Refusal(`names the unknown kind "${spelling}".${advice}`)
}

/** A context's name may hold an @ or a slash too, and a target's has no @. */
export function parseTarget(text: string): TargetInput {
  const [, name = text, place] = /^([^@]*)@(.*)$/s.exec(text) ?? []
  if (place === '') throw new Refusal(`takes a place after the @, and "${text}" has none.`)
  return { ...parseName(name), ...(place && { place }) }
}

function parseName(text: string): TargetInput {
  const parts = text.split('/')
  const name = parts.pop() ?? ''
  const [first = '', second] = parts
  if (parts.length > 2 || parts.includes('') || !/^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/.test(name)) {
    throw new Refusal(
      `takes name, namespace/name, kind/name or kind/namespace/name, with lower-case names, not "${text}".`,
    )
  }
  if (second) return { kind: parseKind(first), namespace: dnsLabel(second), name }
  if (!first) return { name }
  const kind = findKind(first)
  return kind ? { kind, name } : { namespace: dnsLabel(first), name }
}

/** `Kind/[namespace/]name`, or Argo CD's `group:Kind:[namespace/]name`. */
export function parseResourcePattern(text: string): ResourcePattern {
  const parts =
    /^(?<group>[^:/]*):(?<kind>[^:/]+):(?:(?<namespace>[^/]+)\/)?(?<name>[^/]+)$/.exec(text) ??
    /^(?<kind>[^:/]+)\/(?:(?<namespace>[^/]+)\/)?(?<name>[^/]+)$/.exec(text)
  const { group, kind, namespace, name } = parts?.groups ?? {}
  if (!kind || !name || text.startsWith('!')) {
    throw new Refusal(`takes Kind/name, Kind/namespace/name or group:Kind:name, not "${text}".`)
  }
  const glob = (pattern: string | undefined): ((value: string) => boolean) => {
    if (pattern === undefined || pattern === '*') return () => true
    return pattern === '' ? (value) => value === '' : picomatch(pattern, { nocase: true, dot: true })
  }
  const [isGroup, isKind, isNamespace, isName] = [
    glob(group),
    glob(findKind(kind)?.kind ?? kind),
    glob(namespace),
    glob(name),
  ]
  return {
    text,
    matches: (ref) =>
      isGroup(ref.group) && isKind(ref.kind) && isNamespace(ref.namespace) && isName(ref.name),
  }
}
