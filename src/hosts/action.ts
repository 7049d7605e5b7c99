import * as core from '@actions/core'
import { mkdtempSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { logText, oneLine } from '../base/escape.js'
import { Secrets } from '../base/secrets.js'
import { clip } from '../base/text.js'
import { mintOidcToken } from '../forge/oidc.js'
import { startedOf, type Report } from '../model/report.js'
import { byCause, causeWithTargets, foldedWarnings } from '../report/causes.js'
import { renderMarkdown } from '../report/markdown.js'
import { outputsOf } from '../report/outputs.js'
import {
  changeLines,
  checkupLines,
  detailsOf,
  driftTable,
  overviewTable,
  standingLines,
  wavesLines,
} from '../report/terminal.js'
import { aftermath } from '../run/headline.js'
import { awaitPostStep } from './handover.js'
import { cancellation, type Host } from './host.js'
import { runStep } from './step.js'

/** Above 1 MiB the runner uploads nothing at all. */
const MOST_SUMMARY_BYTES = 1_000_000
const MOST_ANNOTATIONS = 10

export function actionHost(cancelled: AbortSignal): Host {
  const { env } = process
  const secrets = new Secrets(core.setSecret)
  return {
    env,
    // core.getInput cannot tell an empty value from none.
    read: (name) => env[`INPUT_${name.toUpperCase()}`],
    secrets,
    cancelled,
    print: core.info,
    mintToken: (audience) => mintOidcToken(audience, env, secrets),
    save: (state) =>
      Object.entries(state).forEach(([name, value]) => core.saveState(name, JSON.stringify(value))),
  }
}

export function annotation(text: string): string {
  return logText(clip(oneLine(text), 4_000))
}

export async function runAction(): Promise<number> {
  const folder = mkdtempSync(join(process.env.RUNNER_TEMP ?? tmpdir(), 'gitops-sync-'))
  const reportFile = join(folder, 'report.json')
  const cancel = cancellation()
  const host = actionHost(cancel.signal)
  host.save = awaitPostStep(folder, () => cancel.abort(), host.save)
  const report = await runStep(host, (report) => {
    writeFileSync(reportFile, JSON.stringify(report, undefined, 2))
    const summary = host.env.GITHUB_STEP_SUMMARY
    if (summary)
      writeFileSync(
        summary,
        renderMarkdown(report, {
          mostBytes: MOST_SUMMARY_BYTES,
          details: true,
          serverUrl: host.env.GITHUB_SERVER_URL,
        }),
      )
    for (const [name, value] of Object.entries({ ...outputsOf(report), 'report-file': reportFile }))
      core.setOutput(name, value)
  })
  announce(report)
  return report.result === 'succeeded' ? 0 : 1
}

function announce(report: Report): void {
  for (const text of [
    ...checkupLines(report),
    ...wavesLines(report),
    ...overviewTable(report),
    ...driftTable(report),
    ...changeLines(report),
    ...standingLines(report),
    ...detailsOf(report),
  ])
    core.info(text)
  for (const warning of foldedWarnings(report)) core.warning(annotation(warning))
  if (report.result === 'succeeded') return core.info(annotation(report.message))
  const started = startedOf(report.targets)
  // The message of a target that had succeeded says why it could not be taken back.
  const red = started.filter(({ result, rollback }) =>
    [result, rollback?.result ?? result].some((it) => it !== 'succeeded'),
  )
  const causes = [...byCause(red).map(causeWithTargets), ...(red.length > 0 ? aftermath(report) : [])]
  // The runner drops any further annotation. The report's own message names every failure.
  const shown =
    causes.length > MOST_ANNOTATIONS ? [report.message, ...causes.slice(0, MOST_ANNOTATIONS - 1)] : causes
  for (const message of causes.length > 0 ? shown : [report.message]) core.error(annotation(message))
}
