import { uniq } from 'es-toolkit/array'
import { Refusal } from '../../base/errors.js'
import type { Finding } from '../../health/survey.js'
import { describe, imageName, keyOf } from '../../model/objects.js'
import { everyTarget } from '../../model/report.js'
import type { ImageOverride, ImageSource, Request } from '../../model/request.js'
import { childRequest } from '../../run/children.js'
import { dispatch, planTargets, type Planner } from '../../run/dispatch.js'
import type { Services } from '../../run/run.js'

const ONLY_HEALTHY = '"images-from" promotes only what is healthy and at rest.'

/** What is live in another target, which has to pass `status`. */
export async function imagesLiveIn(
  { target, context }: ImageSource,
  request: Request,
  services: Services,
): Promise<{ images: ImageOverride[]; promotedFrom: string }> {
  const { clusters, defaults } = services
  const home = context ? clusters.forDestination({ name: context }, clusters.home) : clusters.home
  if (!home)
    throw new Refusal(`"images-from" names the context "${context}", which "kubeconfig" does not have.`)
  const { kind, namespace, healthRules } = request
  const judging = childRequest(
    { ...request, operation: 'status', wait: 'healthy', soak: defaults.soak },
    defaults,
  )
  let findings: readonly Finding[] = []
  const plan: Planner = async (...args) =>
    (await planTargets(...args)).map(({ ref, engine }) => ({
      ref,
      engine: (task) => engine({ ...task, noteDeployed: (survey) => (findings = survey?.all ?? []) }),
    }))
  const report = await dispatch(
    { ...judging, targets: [target], kind, namespace, healthRules },
    {
      ...services,
      clusters: { home, forDestination: (...args) => clusters.forDestination(...args) },
      argoServer: context ? undefined : services.argoServer,
      log: () => {},
    },
    () => {},
    plan,
  )
  const [source] = report.targets
  if (report.result !== 'succeeded' || !source)
    throw new Refusal(`${ONLY_HEALTHY} ${report.message}`, report.result === 'failed' ? 'failed' : 'blocked')
  const mixed = findings.find(({ pods }) => pods === 'mixed')
  if (mixed)
    throw new Refusal(`${ONLY_HEALTHY} ${describe(mixed.ref)} keeps pods of an earlier spec.`, 'blocked')

  // A workload without pods shows nothing about its image.
  const idle = new Set(findings.flatMap(({ ref, pods }) => (pods === 'none' ? keyOf(ref) : [])))
  const rows = everyTarget([source])
    .flatMap(({ resources }) => resources)
    .filter((row) => row.action !== 'pruned' && !idle.has(keyOf(row)))
  const imagesIn = (isHook: boolean): string[] =>
    rows.flatMap(({ hook, images = [] }) => (Boolean(hook) === isHook ? images : []))
  const lasting = imagesIn(false)
  const ofHooks = imagesIn(true).filter((image) => !lasting.map(imageName).includes(imageName(image)))
  const images = uniq([...lasting, ...ofHooks]).map((image) => ({ name: imageName(image), image }))
  return { images, promotedFrom: describe(source) }
}
