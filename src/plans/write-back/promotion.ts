import { compact, uniq } from 'es-toolkit/array'
import { pick } from 'es-toolkit/object'
import { Refusal } from '../../base/errors.js'
import { goalOfChild, ownPartOf } from '../../model/goal.js'
import { imageName } from '../../model/images.js'
import type { ImageOverride, ImageSource } from '../../model/inputs.js'
import { describe, keyOf } from '../../model/objects.js'
import { everyTarget } from '../../model/report.js'
import type { IntentTo, Request } from '../../model/request.js'
import type { Services } from '../../run/run.js'
import type { Task } from '../../target/task.js'
import { inspect } from '../inspect.js'
import type { ImageOrder } from './deploy.js'

const ONLY_HEALTHY = '"images-from" promotes only what is healthy and at rest.'

/** The images that a deploy by commit is to set, with how to word it. */
export async function imageOrderOf(
  task: Task,
  request: Request,
  intent: IntentTo<'commit'>,
  services: Services,
): Promise<ImageOrder> {
  const { images, imagesFrom, commitMessage, writeTo: places } = intent
  const chosen = imagesFrom ? await imagesLiveIn(imagesFrom, request, services) : { images }
  return { ...chosen, places, commitMessage, runUrl: task.origin.runUrl, warn: task.warn }
}

/** What is live in another target, which has to pass `status`. */
async function imagesLiveIn(
  { target, context }: ImageSource,
  { selection, goal, settings }: Request,
  services: Services,
): Promise<{ images: ImageOverride[]; promotedFrom: string }> {
  const { clusters } = services
  const home = context ? clusters.forDestination({ name: context }, clusters.home) : clusters.home
  if (!home)
    throw new Refusal(`"images-from" names the context "${context}", which "kubeconfig" does not have.`)
  const there: Services = {
    ...services,
    clusters: { home, forDestination: (...args) => clusters.forDestination(...args) },
    argoServer: context ? undefined : services.argoServer,
  }
  const { report, targets } = await inspect(
    {
      settings,
      selection: { ...pick(selection, ['kind', 'namespace']), targets: [target], isRelease: false },
    },
    { ...ownPartOf(goalOfChild(goal, [])), level: 'healthy', soak: 'auto' },
    there,
  )
  const findings = compact(
    await Promise.all(targets.flatMap(({ family }) => family.map((it) => it.findings()))),
  ).flat()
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
