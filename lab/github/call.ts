import type { GitData } from './git-data.js'

export type Fields = Record<string, unknown>
export type Answer = [status: number, body: unknown]

export interface User {
  login: string
  type: 'Bot' | 'User'
}

export const JOB_USER: User = { login: 'github-actions[bot]', type: 'Bot' }

export interface Call {
  body: Fields
  url: URL
  parts: string[]
  repository: string
  data: GitData
  user: User
}

/** What it matches of `METHOD path`, the permission that it takes, and its handler. */
export type Route = [RegExp, string, (call: Call) => Answer]

export const NOT_FOUND: Answer = [404, { message: 'Not Found' }]
export const invalid = (message: string): Answer => [422, { message }]
export const textOf = (value: unknown): string => (typeof value === 'string' ? value : '')

/** Whether these fields have the values that the query asks for, if it does. */
export function passes({ searchParams }: URL, fields: Fields): boolean {
  return Object.entries(fields).every(([name, value]) => (searchParams.get(name) ?? value) === value)
}
