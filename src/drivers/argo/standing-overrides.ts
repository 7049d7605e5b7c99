import { lastAppliedTo } from '../../model/fields.js'
import { imageName } from '../../model/images.js'
import type { OverrideName } from '../../model/inputs.js'
import { isMultiSource, sourcesIn, sourcesOf, type Application, type Source } from './application.js'

/** A Kustomize image or a Helm parameter in an Application's spec. */
export interface Override extends OverrideName {
  /** The position of its source. */
  source: number
  value: string
}

export function overridesIn(sources: readonly Source[]): Override[] {
  return sources.flatMap(({ kustomize, helm }, source): Override[] => [
    ...(kustomize?.images ?? []).map((value) => ({
      kind: 'image' as const,
      name: replacedBy(value),
      value,
      source,
    })),
    ...(helm?.parameters ?? []).map(({ name, value = '' }) => ({
      kind: 'parameter' as const,
      name,
      value,
      source,
    })),
  ])
}

/** Without those that the Application's own manifest declares, which come from Git like the rest. */
export function overridesOn(app: Application): Override[] {
  const declared = overridesIn(declaredSources(app))
  return overridesIn(sourcesOf(app)).filter((override) => !declared.some((it) => isSame(it, override)))
}

export function isSame(a: Override, b: Override): boolean {
  return hasName(a, b) && a.source === b.source && a.value === b.value
}

export function hasName(override: OverrideName, { kind, name }: OverrideName): boolean {
  return override.kind === kind && override.name === name
}

/** Its sources, with what its own manifest declares, if anything, in place of these overrides. */
export function sourcesWithout(app: Application, overrides: readonly Override[]): Source[] {
  const declared = declaredSources(app)
  return structuredClone(sourcesOf(app)).map((source, index) => {
    const restored = <T>(
      kind: Override['kind'],
      nameOf: (entry: T) => string,
      set: T[],
      own: T[] = [],
    ): T[] =>
      set.flatMap((entry) => {
        const name = nameOf(entry)
        const goes = overrides.some((it) => it.source === index && hasName(it, { kind, name }))
        return goes ? own.filter((it) => nameOf(it) === name) : [entry]
      })
    const [{ kustomize, helm }, own] = [source, declared[index]]
    if (kustomize?.images)
      kustomize.images = restored('image', replacedBy, kustomize.images, own?.kustomize?.images)
    if (helm?.parameters)
      helm.parameters = restored('parameter', (it) => it.name, helm.parameters, own?.helm?.parameters)
    return source
  })
}

export function pathOf(app: Application, kind: Override['kind']): string {
  if (isMultiSource(app)) return '/spec/sources'
  return `/spec/source/${kind === 'image' ? 'kustomize/images' : 'helm/parameters'}`
}

/** A parameter's value may be a password. */
export function describeOverride({ kind, name, value }: Override): string {
  return `${kind} ${kind === 'image' ? value : name}`
}

/** The name of the image that a Kustomize entry replaces. */
export function replacedBy(entry: string): string {
  return imageName(entry.split('=')[0] ?? '')
}

function declaredSources(app: Application): Source[] {
  return sourcesIn((lastAppliedTo(app) as Partial<Application> | undefined)?.spec)
}
