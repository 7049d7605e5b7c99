export interface LabelSelector {
  matchLabels?: Record<string, string>
  matchExpressions?: { key: string; operator: string; values?: string[] }[]
}

/** An empty selector takes everything. */
export function selects(
  { matchLabels, matchExpressions }: LabelSelector = {},
  labels: Record<string, string> = {},
): boolean {
  return (
    Object.entries(matchLabels ?? {}).every(([key, value]) => labels[key] === value) &&
    (matchExpressions ?? []).every(({ key, operator, values }) => {
      const holds = operator.endsWith('In') ? Boolean(values?.includes(labels[key] as string)) : key in labels
      return holds !== operator.includes('Not')
    })
  )
}
