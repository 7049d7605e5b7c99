export const VARIABLE = /\$\{(\w+)\}/g

/** A `${NAME}` that has no value stays as it is. */
export function fillVariables(text: string, variables: ReadonlyMap<string, string>): string {
  return text.replace(VARIABLE, (whole, name: string) => variables.get(name) ?? whole)
}
