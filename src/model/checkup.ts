/** One line of what `doctor` found. Only `failed` makes it red. */
export interface Finding {
  what: string
  is: 'ok' | 'limited' | 'failed' | 'skipped'
  detail: string
}

/** Text to paste: Roles, policy lines or a job's permissions. */
export interface Remedy {
  purpose: string
  action: string
  language: 'yaml' | 'csv'
  text: string
}

export interface CheckupReport {
  findings: Finding[]
  remedies: Remedy[]
}
