import { addressOf, serverAddressOf } from '../../../lab/recording/api-paths.js'
import { describeWrite } from './writes.js'

/** The recorded answers to questions that the objects cannot settle. */
export class Answers {
  #all
  #timesAsked = new Map()

  constructor(
    { timeline, runs = [] },
    private step,
  ) {
    const answers = timeline.filter((entry) => entry.is === 'answer')
    this.#all = [
      ...answers.map((it) => ({ ...it, question: describeWrite(it.request, it.body).text })),
      ...runs.map((it) => ({ ...it, question: it.fed })),
    ]
  }

  /** The same question gets this step's answers in turn, and then the last again. */
  to(question) {
    const answers = this.#all.filter((it) => it.step === this.step && it.question === question)
    const turn = this.#timesAsked.get(question) ?? 0
    this.#timesAsked.set(question, turn + 1)
    return answers[turn] ?? answers.at(-1)
  }

  /** For a question whose answer is the same whoever asks, and whenever. */
  ofAnyStep(question) {
    return this.to(question) ?? this.#all.find((it) => it.question === question)
  }

  /** Pods of one workload log the same, so a sibling's log stands in for one that the recorded step did not read. */
  log(path) {
    const wanted = logAt(path)
    const owner = ({ pod }) => pod.replace(/-\w+$/, '')
    const logs = this.#all
      .map((answer) => ({ ...answer, ...logAt(answer.request?.split(' ')[1] ?? '') }))
      .filter((it) => it.pod && it.way === wanted.way && owner(it) === owner(wanted))
      .filter((it) => it.container === wanted.container)
    const likeness = (it) =>
      4 * (it.previous === wanted.previous) + 2 * (it.pod === wanted.pod) + (it.step === this.step)
    return logs.reduce((best, it) => (likeness(it) >= likeness(best) ? it : best), logs[0])
  }
}

function logAt(path) {
  const { subresource: way, name, query } = serverAddressOf(path) ?? addressOf(path) ?? {}
  if (way !== 'log' && way !== 'logs') return undefined
  const [container, previous] = [query.get('container'), query.get('previous')]
  return { way, pod: query.get('podName') ?? name, container, previous }
}
