import { Ajv } from 'ajv'
import { memoize, once } from 'es-toolkit/function'
import { mapValues, omit } from 'es-toolkit/object'
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'

// GitHub's published description of its REST API.

interface Schema {
  $ref?: string
  type?: string
  format?: string
  nullable?: boolean
  enum?: unknown[]
  required?: string[]
  properties?: Record<string, Schema>
  additionalProperties?: unknown
  items?: Schema
  allOf?: Schema[]
  anyOf?: Schema[]
  oneOf?: Schema[]
}

interface Carrier {
  $ref?: string
  content?: Record<string, { schema: Schema } | undefined>
}

interface Described {
  parameters?: { $ref?: string; name: string; in: string; schema: Schema }[]
  requestBody?: Carrier
  responses: Record<string, Carrier | undefined>
}

type Fields = Record<string, unknown>

const description = once(() => {
  const file = createRequire(import.meta.url).resolve('@octokit/openapi/generated/api.github.com.json')
  return JSON.parse(readFileSync(file, 'utf8')) as { paths: Record<string, Record<string, Described>> }
})

/** Those with the most fixed text come first, so that `issues/comments/1` is no issue called "comments". */
const templates = once(() =>
  Object.keys(description().paths)
    .sort((a, b) => b.replace(/\{.*?\}/g, '').length - a.replace(/\{.*?\}/g, '').length)
    .map((path) => ({ path, pattern: new RegExp(`^${path.replace(/\{.*?\}/g, '[^/]+')}$`) })),
)

function resolved<T extends { $ref?: string }>(node: T): T {
  if (!node.$ref) return node
  const steps = node.$ref.split('/').slice(1)
  return resolved(steps.reduce<unknown>((it, key) => (it as Fields)[key], description()) as T)
}

/** OpenAPI 3.0's dialect, as JSON Schema. */
const plain: (schema: Schema) => object = memoize((given: Schema): object => {
  const schema = resolved(given)
  const { properties, items, nullable, additionalProperties: others } = schema
  const lists = (['allOf', 'anyOf', 'oneOf'] as const).flatMap((key) =>
    schema[key] ? [[key, schema[key].map((it) => plain(it))] as const] : [],
  )
  const converted = {
    ...omit(schema, ['nullable']),
    ...Object.fromEntries(lists),
    ...(properties && { properties: mapValues(properties, (it) => plain(it)) }),
    ...(items && { items: plain(items) }),
    ...(typeof others === 'object' && others && { additionalProperties: plain(others) }),
  }
  return nullable ? { if: { type: 'null' }, else: converted } : converted
})

const options = { strict: false, validateFormats: false, validateSchema: false, code: { optimize: false } }
const ajv = new Ajv(options)

function faultsIn(schema: Schema, value: unknown): string[] {
  const validate = ajv.compile(plain(schema))
  return validate(value) ? [] : [ajv.errorsText(validate.errors)]
}

/** GitHub ignores a field that it does not know, and so would a schema. */
function unknownFields(given: Schema, value: unknown): string[] {
  const { properties, items, additionalProperties } = resolved(given)
  if (Array.isArray(value)) return items ? value.flatMap((it) => unknownFields(items, it)) : []
  if (!properties || additionalProperties || !isObject(value)) return []
  return Object.entries(value).flatMap(([name, it]) =>
    properties[name] ? unknownFields(properties[name], it) : `"${name}" is no field of it`,
  )
}

const isObject = (value: unknown): value is Fields => typeof value === 'object' && value !== null

/** The value with only the fields that the schema has, and an empty one for each required field that it lacks. */
function shaped(given: Schema, value: unknown): unknown {
  const schema = resolved(given)
  if (value === null || (value === undefined && schema.nullable)) return null
  const variants = schema.properties ? undefined : (schema.anyOf ?? schema.oneOf)
  const fitting = variants?.find((it) => faultsIn(it, shaped(it, value)).length === 0)
  if (variants) return fitting ? shaped(fitting, value) : value
  if (schema.allOf) return Object.assign({}, ...schema.allOf.map((it) => shaped(it, value))) as unknown
  if (schema.items) return ((value ?? []) as unknown[]).map((it) => shaped(schema.items ?? {}, it))
  if (schema.format === 'date-time') return value ?? '2026-01-01T00:00:00Z'
  if (!schema.properties)
    return (
      value ??
      schema.enum?.[0] ??
      { string: '', integer: 0, number: 0, boolean: false }[schema.type ?? ''] ??
      {}
    )
  const fields = (value ?? {}) as Fields
  // The published description requires a few fields that it does not describe.
  const undescribed = (schema.required ?? []).map((name): [string, Schema] => [name, { nullable: true }])
  return Object.fromEntries(
    Object.entries({ ...Object.fromEntries(undescribed), ...schema.properties })
      .filter(([name]) => fields[name] !== undefined || schema.required?.includes(name))
      .map(([name, it]) => [name, shaped(it, fields[name])]),
  )
}

/** GitHub sends null there once a fork is deleted, which its description leaves out. */
const DELETED_FORK = 'data/head/repo must be object'

const schemaIn = (carrier: Carrier | undefined): Schema | undefined =>
  carrier && resolved(carrier).content?.['application/json']?.schema

export interface Operation {
  faultsInRequest(query: URLSearchParams, body: unknown): string[]
  /** The reply as GitHub would send it. */
  reply(status: number, body: unknown): { body: unknown; faults: string[] }
}

/** Undefined if GitHub has no such call. */
export function operationOf(method: string, path: string): Operation | undefined {
  const { paths } = description()
  const verb = method.toLowerCase()
  const template = templates().find((it) => it.pattern.test(path) && paths[it.path]?.[verb])
  const described = template && paths[template.path]?.[verb]
  if (!described) return undefined
  return {
    faultsInRequest(query, body) {
      const parameters = (described.parameters ?? []).map(resolved).filter((it) => it.in === 'query')
      const ofQuery = [...query].flatMap(([name, text]) => {
        const { schema } = parameters.find((it) => it.name === name) ?? {}
        if (!schema) return `"${name}" is no parameter of it`
        return faultsIn(schema, resolved(schema).type === 'integer' ? Number(text) : text)
      })
      const schema = schemaIn(described.requestBody)
      return [...ofQuery, ...(schema ? [...faultsIn(schema, body), ...unknownFields(schema, body)] : [])]
    },
    reply(status, given) {
      // The description lists only some of a call's errors.
      if (status >= 300) return { body: given, faults: [] }
      const schema = schemaIn(described.responses[status])
      if (!schema) return { body: given, faults: [`it never answers ${status}`] }
      const body = shaped(schema, given)
      return { body, faults: faultsIn(schema, body).filter((it) => it !== DELETED_FORK) }
    },
  }
}
