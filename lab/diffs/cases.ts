import fc from 'fast-check'

export const LAYOUTS = [
  'argo-directory',
  'argo-kustomize',
  'argo-helm',
  'argo-set',
  'flux-kustomization',
  'flux-generated',
  'flux-release',
] as const
export type Layout = (typeof LAYOUTS)[number]

/** A repository with the features of `setup`, and a change that turns each feature of `change` on or off. */
export interface Case {
  layout: Layout
  setup: string[]
  change: string[]
}

interface Group {
  layouts: RegExp
  /**
   * `files`: in the target's source. `spec`: in its own object, which a parent applies. A change keeps to one of the
   * two, since a controller may otherwise act on the new commit before it has the new spec.
   */
  side: 'files' | 'spec'
  /** `!` marks what no working repository has, and `=` what is there from the start or not at all. */
  features: string
}

/** `layouts.ts` and `manifests.ts` say what each is. */
const GROUPS: Group[] = [
  {
    layouts: /^(?!argo-set)/,
    side: 'files',
    features: `image replicas variable valueFrom httpProbe port limits podAnnotation spelledDefault recreate selector
      setting lessSettings label frozen frozenValue password secretKey noService servicePort claim job jobImage
      database databaseSize extra noOld keep readme huge !invalid !broken`,
  },
  { layouts: /^argo-(?!set)/, side: 'files', features: 'forceMark replaceMark' },
  {
    layouts: /^argo-(?!set)/,
    side: 'spec',
    features: 'ignoreReplicas respectIgnored serverSide outOfSyncOnly forceOption replaceOption noPrune',
  },
  { layouts: /argo-directory|flux-kustomization/, side: 'files', features: 'link' },
  { layouts: /argo-directory|flux-generated/, side: 'spec', features: 'exclude' },
  {
    layouts: /kustomiz|generated/,
    side: 'files',
    features: 'generator generatorValue overlayImage overlayPatch component suffix',
  },
  { layouts: /kustomiz|generated/, side: 'spec', features: 'specImage specPatch specLabel specPrefix' },
  { layouts: /argo-kustomize/, side: 'files', features: 'inflated inflatedValue' },
  {
    layouts: /flux-(kustomization|generated)/,
    side: 'files',
    features: 'forceMark onceMark sourceIgnore plain',
  },
  {
    layouts: /flux-(kustomization|generated)/,
    side: 'spec',
    features: 'force noPrune substitute substituteFrom',
  },
  {
    layouts: /helm|release/,
    side: 'files',
    features: 'host random chartLabel chartName isUpgrade revisionJob lookup',
  },
  { layouts: /helm|release/, side: 'spec', features: 'inlineValue parameter releaseName valueFiles' },
  { layouts: /helm|release/, side: 'files', features: 'topValue nestedValue =published' },
  { layouts: /argo-helm/, side: 'files', features: '=lentValues' },
  { layouts: /flux-release/, side: 'files', features: '=byRevision =sameVersion' },
  {
    layouts: /flux-release/,
    side: 'spec',
    features: 'valuesFrom valuesFromValue specImage specLabel storage',
  },
  {
    layouts: /argo-set/,
    side: 'files',
    features: 'newFolder noFolder memberValue bigNumber tier commentOnly readme !twice !badName',
  },
  {
    layouts: /argo-set/,
    side: 'spec',
    features:
      'goTemplate strict functions templatePatch fileGenerator clusters merge selector filledRepository preserve',
  },
]

function featuresOf(layout: Layout, sides: string[], without: string): string[] {
  return GROUPS.filter(({ layouts, side }) => layouts.test(layout) && sides.includes(side))
    .flatMap(({ features }) => features.split(/\s+/))
    .filter((name) => !name.startsWith(without))
    .map((name) => name.replace(/^[!=]/, ''))
}

export function touchesFiles({ layout, change }: Case): boolean {
  return change.some((name) => featuresOf(layout, ['files'], '=').includes(name))
}

export function generateCases(seed: number, amount: number, layouts: readonly Layout[] = LAYOUTS): Case[] {
  const caseIn = (layout: Layout): fc.Arbitrary<Case> => {
    const all = featuresOf(layout, ['files', 'spec'], '!')
    const changeOf = (side: string): fc.Arbitrary<string[]> =>
      fc.subarray(featuresOf(layout, [side], '='), { minLength: 1, maxLength: 4 })
    return fc
      .record({
        layout: fc.constant(layout),
        setup: fc.subarray(all, { maxLength: Math.min(16, all.length) }),
        change: fc.oneof({ arbitrary: changeOf('files'), weight: 3 }, changeOf('spec')),
      })
      .map(workable)
  }
  return fc.sample(fc.constantFrom(...layouts).chain(caseIn), { seed, numRuns: amount, unbiased: true })
}

function workable(given: Case): Case {
  const { layout, setup } = given
  const isServerSide = setup.includes('serverSide')
  const drops = (name: string): boolean =>
    // Argo CD cannot deploy the first two. Flux would upgrade twice, for the new commit and the new spec. A Helm
    // repository holds each version once.
    (name === 'huge' && layout.startsWith('argo') && !isServerSide) ||
    (name === 'forceMark' && isServerSide) ||
    (name === 'byRevision' && !touchesFiles(given)) ||
    (name === 'sameVersion' && setup.includes('published'))
  return { ...given, setup: setup.filter((name) => !drops(name)) }
}

/** Each case that has one feature or one edit less. */
export function smallerThan(given: Case): Case[] {
  const without = (names: string[]): string[][] => names.map((name) => names.filter((it) => it !== name))
  return [
    ...without(given.change).flatMap((change) => (change.length > 0 ? { ...given, change } : [])),
    ...without(given.setup).map((setup) => ({ ...given, setup })),
  ]
}

export function describeCase({ layout, setup, change }: Case): string {
  return `${layout}${setup.length > 0 ? ` with ${setup.join(', ')}` : ''}: ${change.join(', ')}`
}

/** The reverse of `describeCase`. */
export function parseCase(text: string): Case {
  const [, name, setup, change] = /^(\S+)(?: with (.+))?: (.+)$/.exec(text) ?? []
  const layout = LAYOUTS.find((it) => it === name)
  if (!layout || !change) throw new Error(`"${text}" is not like "argo-helm with random, claim: host".`)
  const parsed = { layout, setup: setup?.split(', ') ?? [], change: change.split(', ') }
  const known = featuresOf(layout, ['files', 'spec'], '?')
  const stray = [...parsed.setup, ...parsed.change].find((it) => !known.includes(it))
  if (stray) throw new Error(`${layout} has no feature "${stray}".`)
  return parsed
}
